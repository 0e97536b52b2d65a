#include "cpu/library/routine.h"

#include "base/error.h"
#include "cpu/library/convolution.h"
#include "cpu/library/copy.h"
#include "cpu/library/dot.h"

namespace stretto::cpu {

bool has_routine(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kConvolution:
    case Opcode::kDot:
      return multiplies_types(instruction.operands[0]->shape.type, instruction.shape.type);
    case Opcode::kTranspose:
      return true;
    default:
      return false;
  }
}

std::unique_ptr<Routine> make_routine(const Instruction& instruction, const std::vector<View>& arrays,
                                      const Machine& machine) {
  switch (instruction.opcode) {
    case Opcode::kConvolution:
      return make_convolution(instruction, arrays, machine);
    case Opcode::kDot:
      return make_dot(instruction, arrays, machine);
    case Opcode::kTranspose:
      return make_copy(permuted(arrays[0], instruction.dimensions()), arrays[1], machine);
    default:
      fail(ErrorCode::kInternal, "there is no routine for {}", describe(instruction));
  }
}

}  // namespace stretto::cpu
