#include "passes/simplify.h"

#include "passes/accumulate_in_place.h"
#include "passes/hoist_invariants.h"
#include "passes/remove_dead_results.h"
#include "passes/simplify_rules.h"
#include "passes/trip_count.h"

namespace stretto {
namespace {

// Straight-line code takes one round. Facts cross the edge of a loop once a round, and seldom for more than three.
constexpr int kMaxRounds = 8;

Replacement apply_identities(Builder& builder, const Instruction& instruction, ValueRanges& ranges) {
  if (is_elementwise(instruction.opcode)) return replace_with(simplify_arithmetic(builder, instruction, ranges));
  switch (instruction.opcode) {
    case Opcode::kBroadcast:
    case Opcode::kConstant:
    case Opcode::kIota:
    case Opcode::kReshape:
    case Opcode::kReverse:
    case Opcode::kTranspose:
      return replace_with(simplify_view(builder, instruction));
    case Opcode::kConcatenate:
    case Opcode::kPad:
    case Opcode::kSlice:
      return replace_with(simplify_slicing(builder, instruction));
    case Opcode::kDynamicSlice:
    case Opcode::kDynamicUpdateSlice:
    case Opcode::kGather:
    case Opcode::kScatter:
      return simplify_indexing(builder, instruction);
    case Opcode::kCumulative:
    case Opcode::kDot:
    case Opcode::kReduce:
      return simplify_reduction(builder, instruction);
    case Opcode::kConditional:
    case Opcode::kWhile:
      return simplify_control(builder, instruction);
    default:
      return std::nullopt;
  }
}

bool simplify_instructions(Computation& computation, const ParameterRanges& parameters) {
  ValueRanges ranges(computation, parameters);
  return apply_rule(computation, [&](Builder& builder, const Instruction& instruction) {
    if (is_collective(instruction.opcode)) return simplify_collective(builder, instruction);
    if (touches_empty_array(instruction)) return simplify_empty(builder, instruction);
    Replacement simpler = apply_identities(builder, instruction, ranges);
    return simpler ? simpler : fold_constants(builder, instruction);
  });
}

// Simplifies the loops and conditionals of `computation`, outermost first. Returns whether any changed.
bool simplify_bodies(Computation& computation, const ParameterRanges& parameters) {
  bool changed = remove_dead_results(computation);
  const auto simplify_body = [&](Computation& body, const ParameterRanges& known) {
    changed |= simplify_instructions(body, known);
    changed |= simplify_bodies(body, known);
  };
  ValueRanges ranges(computation, parameters);
  for (const auto& instruction : computation.instructions()) {
    if (instruction->is(Opcode::kWhile)) {
      simplify_body(instruction->body(0), {});
      simplify_body(instruction->body(1), state_ranges(*instruction, ranges));
    } else if (instruction->is(Opcode::kConditional)) {
      for (const auto& branch : instruction->bodies) simplify_body(*branch, {});
    }
  }
  return changed;
}

}  // namespace

void simplify(Module& module) {
  Computation& entry = *module.entry;
  for (int round = 0; round < kMaxRounds; ++round) {
    simplify_instructions(entry, {});
    const bool bodies_changed = simplify_bodies(entry, {});
    const bool accumulates = accumulate_in_place(entry);
    if (!hoist_invariants(entry) && !accumulates && !bodies_changed) return;
  }
}

}  // namespace stretto
