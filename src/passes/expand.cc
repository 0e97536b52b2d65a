#include "passes/expand.h"

#include "passes/expand_rules.h"
#include "passes/mark_tf32.h"
#include "passes/simplify.h"
#include "passes/sort_keys.h"

namespace stretto {
namespace {

Value widen_narrow_floats(Builder& builder, const Instruction& instruction) {
  if (!is_narrow_float(instruction.shape.type)) return nullptr;
  Values operands;
  for (Value operand : instruction.operands) operands.push_back(builder.convert(operand, ElementType::kF32));
  return builder.convert(builder.make(instruction.opcode, operands, instruction.attributes), instruction.shape.type);
}

Replacement expand_instruction(Builder& builder, const Instruction& instruction, bool keeps_f16) {
  switch (instruction.opcode) {
    case Opcode::kConvolution:
    case Opcode::kDot:
      return replace_with(expand_contraction(builder, instruction, keeps_f16));
    case Opcode::kCumulative:
      return replace_with(expand_cumulative(builder, instruction));
    case Opcode::kRngBitGenerator:
      return expand_random_bits(builder, instruction);
    case Opcode::kSelectAndScatter:
      return replace_with(expand_select_and_scatter(builder, instruction));
    case Opcode::kSort:
      return hoist_sort_keys(builder, instruction);
    case Opcode::kCholesky:
    case Opcode::kTriangularSolve:
      return replace_with(widen_narrow_floats(builder, instruction));
    default:
      return std::nullopt;
  }
}

// Most computations have nothing to expand, and asking costs far less than rebuilding them.
bool needs_expanding(const Computation& computation, const Rule& rule) {
  Computation scratch;
  Builder builder(scratch);
  return std::any_of(computation.instructions().begin(), computation.instructions().end(),
                     [&](const auto& instruction) { return rule(builder, *instruction).has_value(); });
}

void remove_barriers_in(Computation& computation) {
  const bool changed = computation.rewrite([](Instruction& instruction) -> Value {
    const bool is_part = instruction.is(Opcode::kGetTupleElement);
    const Instruction& source = is_part ? *instruction.operands[0] : instruction;
    if (!source.is(Opcode::kOptimizationBarrier) || instruction.shape.is_tuple()) return nullptr;
    return source.operands[is_part ? instruction.position() : 0];
  });
  if (changed) computation.remove_dead();
}

void expand_all(Module& module, bool keeps_f16) {
  const Rule rule = [&](Builder& builder, const Instruction& instruction) {
    return expand_instruction(builder, instruction, keeps_f16);
  };
  bool changed = false;
  for_each_sequence(*module.entry, [&](Computation& computation) {
    changed |= expand_arg_extrema(computation);
    if (needs_expanding(computation, rule)) changed |= apply_rule(computation, rule);
  });
  if (changed) simplify(module);
  remove_barriers(module);
}

}  // namespace

void expand(Module& module) { expand_all(module, false); }

void expand_for_tensor_cores(Module& module) {
  expand_all(module, true);
  mark_tf32_dots(*module.entry);
}

void remove_barriers(Module& module) { for_each_sequence(*module.entry, remove_barriers_in); }

}  // namespace stretto
