#include "passes/expand.h"

#include "passes/expand_rules.h"
#include "passes/simplify.h"

namespace stretto {
namespace {

Replacement expand_instruction(Builder& builder, Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kConvolution:
    case Opcode::kDot:
      return replace_with(expand_contraction(builder, instruction));
    case Opcode::kCumulative:
      return replace_with(expand_cumulative(builder, instruction));
    case Opcode::kRngBitGenerator:
      return expand_random_bits(builder, instruction);
    case Opcode::kSelectAndScatter:
      return replace_with(expand_select_and_scatter(builder, instruction));
    default:
      return std::nullopt;
  }
}

void remove_barriers(Computation& computation) {
  const bool changed = computation.rewrite([](Instruction& instruction) -> Value {
    const bool is_part = instruction.is(Opcode::kGetTupleElement);
    const Instruction& source = is_part ? *instruction.operands[0] : instruction;
    if (!source.is(Opcode::kOptimizationBarrier) || instruction.shape.is_tuple()) return nullptr;
    return source.operands[is_part ? instruction.position() : 0];
  });
  if (changed) computation.remove_dead();
}

}  // namespace

void expand(Module& module) {
  bool changed = false;
  for_each_sequence(*module.entry, [&](Computation& computation) {
    changed |= expand_arg_extrema(computation);
    changed |= apply_rule(computation, expand_instruction);
  });
  if (changed) simplify(module);
  for_each_sequence(*module.entry, remove_barriers);
}

}  // namespace stretto
