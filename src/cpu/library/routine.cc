#include "cpu/library/routine.h"

#include "base/error.h"
#include "cpu/library/convolution.h"
#include "cpu/library/copy.h"
#include "cpu/library/cumulative.h"
#include "cpu/library/dot.h"
#include "cpu/library/fft.h"
#include "cpu/library/sort.h"
#include "cpu/library/triangular.h"

namespace stretto::cpu {

bool has_routine(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kConvolution:
    case Opcode::kDot:
      return multiplies_types(instruction.operands[0]->shape.type, instruction.shape.type);
    case Opcode::kCumulative:
      return has_cumulative(instruction);
    case Opcode::kSort:
    case Opcode::kTopK:
      return has_sort(instruction);
    case Opcode::kCholesky:
    case Opcode::kTriangularSolve:
      return !is_narrow_float(instruction.shape.type);
    case Opcode::kFft:
      return instruction.operands[0]->shape.elements() > 0;
    case Opcode::kTranspose:
      return true;
    default:
      return false;
  }
}

std::unique_ptr<Routine> make_routine(const Instruction& instruction, const std::vector<View>& arrays,
                                      const Machine& machine, const Knobs& knobs) {
  switch (instruction.opcode) {
    case Opcode::kConvolution:
      return make_convolution(instruction, arrays, machine, knobs);
    case Opcode::kDot:
      return make_dot(instruction, arrays, machine, knobs);
    case Opcode::kCumulative:
      return make_cumulative(instruction, arrays, machine);
    case Opcode::kSort:
    case Opcode::kTopK:
      return make_sort(instruction, arrays, machine);
    case Opcode::kCholesky:
      return make_cholesky(instruction, arrays, machine);
    case Opcode::kTriangularSolve:
      return make_triangular_solve(instruction, arrays, machine);
    case Opcode::kFft:
      return make_fft(instruction, arrays, machine);
    case Opcode::kTranspose:
      return make_copy(permuted(arrays[0], instruction.dimensions()), arrays[1], machine);
    default:
      fail(ErrorCode::kInternal, "there is no routine for {}", describe(instruction));
  }
}

}  // namespace stretto::cpu
