#include "passes/expand.h"

#include "passes/expand_rules.h"

namespace stretto {
namespace {

Replacement expand_instruction(Builder& builder, Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kConvolution:
    case Opcode::kDot:
      return replace_with(expand_contraction(builder, instruction));
    case Opcode::kCumulative:
      return replace_with(expand_cumulative(builder, instruction));
    case Opcode::kOptimizationBarrier:
      return instruction.operands;
    case Opcode::kRngBitGenerator:
      return expand_random_bits(builder, instruction);
    case Opcode::kSelectAndScatter:
      return replace_with(expand_select_and_scatter(builder, instruction));
    default:
      return std::nullopt;
  }
}

}  // namespace

bool expand(Module& module) {
  bool changed = false;
  for_each_sequence(*module.entry, [&](Computation& computation) {
    changed |= expand_arg_extrema(computation);
    changed |= apply_rule(computation, expand_instruction);
  });
  return changed;
}

}  // namespace stretto
