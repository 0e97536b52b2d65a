#include "plan/gpu_forms.h"

namespace stretto::plan {
namespace {

bool is_scale(const Instruction& factor) {
  return factor.is(Opcode::kBroadcast) && factor.operands[0]->shape.rank() == 0;
}

// The array of 8-bit floats that `operand` is made from, or null.
Instruction* narrow_source(Instruction* operand) {
  while (!is_float(operand->shape.type) || bit_width(operand->shape.type) != 8) {
    const auto& inputs = operand->operands;
    const bool scales = operand->is(Opcode::kMultiply) || operand->is(Opcode::kDivide);
    if (operand->is(Opcode::kConvert) || (scales && is_scale(*inputs[1]))) {
      operand = inputs[0];
    } else if (operand->is(Opcode::kMultiply) && is_scale(*inputs[0])) {
      operand = inputs[1];
    } else {
      return nullptr;
    }
  }
  return operand;
}

}  // namespace

void absorb_gemm_conversions(Module& module) {
  for_each_sequence(*module.entry, [](Computation& computation) {
    for (const auto& dot : computation.instructions()) {
      if (!dot->is(Opcode::kDot)) continue;
      const std::vector sources = {narrow_source(dot->operands[0]), narrow_source(dot->operands[1])};
      if (!contains(sources, nullptr)) dot->operands = sources;
    }
    computation.remove_dead();
  });
}

bool has_gpu_routine(const Instruction& instruction) {
  using enum Opcode;
  constexpr Opcode kRoutines[] = {kCholesky,        kConvolution,      kCumulative, kDot,  kFft,
                                  kRngBitGenerator, kSelectAndScatter, kSort,       kTopK, kTriangularSolve};
  return contains(std::span(kRoutines), instruction.opcode);
}

}  // namespace stretto::plan
