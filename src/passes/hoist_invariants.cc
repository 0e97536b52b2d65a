#include "passes/hoist_invariants.h"

#include <utility>

#include "passes/patterns.h"
#include "passes/remove_dead_results.h"
#include "passes/trip_count.h"

namespace stretto {
namespace {

enum class Kind : uint8_t {
  kVarying,
  kGenerated,  // invariant, and made from far less than its own size
  kStays,      // invariant, and free where it is
  kHoisted,
};

bool can_move(const Instruction& instruction, bool runs_at_least_once) {
  // A collective stays where the program has it: outside the loop, its result would take memory for all trips.
  if (instruction.depends_on_devices()) return instruction.is(Opcode::kPartitionId);
  switch (instruction.opcode) {
    case Opcode::kAfterAll:
    case Opcode::kOptimizationBarrier:
    case Opcode::kRecv:
    case Opcode::kSend:
      return false;
    case Opcode::kConditional:  // these may fail or never end, so they must not run where they would not have
    case Opcode::kCustomCall:
    case Opcode::kWhile:
      return runs_at_least_once && !instruction.has_side_effect();
    default:
      return true;
  }
}

bool is_cheap_arithmetic(Opcode opcode) {
  constexpr Opcode kCheap[] = {Opcode::kAdd, Opcode::kSubtract, Opcode::kMultiply, Opcode::kCompare, Opcode::kSelect,
                               Opcode::kAnd, Opcode::kOr,       Opcode::kNot,      Opcode::kConvert};
  return contains(std::span(kCheap), opcode);
}

Kind classify_invariant(const Instruction& instruction, const std::vector<Kind>& kinds) {
  if (instruction.is(Opcode::kConstant)) return Kind::kStays;
  if (instruction.is(Opcode::kIota) || instruction.is(Opcode::kBroadcast)) return Kind::kGenerated;
  const bool from_generated = std::all_of(instruction.operands.begin(), instruction.operands.end(),
                                          [&](Value operand) { return kinds[operand->id] == Kind::kGenerated; });
  if (instruction.is(Opcode::kReshape)) {
    if (from_generated) return Kind::kGenerated;
    // Where the operand moves anyway, it may as well arrive in the shape that is wanted.
    return kinds[instruction.operands[0]->id] == Kind::kHoisted ? Kind::kHoisted : Kind::kStays;
  }
  return from_generated && is_cheap_arithmetic(instruction.opcode) ? Kind::kGenerated : Kind::kHoisted;
}

// By id, for one of the loop's two bodies.
std::vector<Kind> classify(const Instruction& loop, const Computation& body, bool runs_at_least_once) {
  std::vector<Kind> kinds;
  for (const auto& instruction : body.instructions()) {
    if (instruction->is(Opcode::kParameter)) {
      kinds.push_back(is_unchanged_state(loop, instruction->position()) ? Kind::kStays : Kind::kVarying);
      continue;
    }
    const bool varies = std::any_of(instruction->operands.begin(), instruction->operands.end(),
                                    [&](Value operand) { return kinds[operand->id] == Kind::kVarying; });
    const bool invariant = !varies && can_move(*instruction, runs_at_least_once);
    kinds.push_back(invariant ? classify_invariant(*instruction, kinds) : Kind::kVarying);
  }
  return kinds;
}

// Copies all invariants of one body to before the loop, and has the body read the hoisted ones from new state.
// The copies and the state that turn out not to be read are dropped afterwards.
void hoist_from(Builder& builder, Instruction& loop, Computation& body, const std::vector<Kind>& kinds) {
  Values outside(kinds.size());
  Values replacements(kinds.size());
  for (size_t id = 0; id < kinds.size(); ++id) {
    const Instruction& instruction = *body.instructions()[id];
    if (kinds[id] == Kind::kVarying) continue;
    Values operands;
    for (Value operand : instruction.operands) operands.push_back(outside[operand->id]);
    outside[id] = instruction.is(Opcode::kParameter)
                      ? loop.operands[instruction.position()]
                      : builder.computation().add(instruction.with_operands(std::move(operands)));
    if (kinds[id] != Kind::kHoisted || instruction.shape.is_tuple()) continue;
    loop.body(1).results.push_back(add_state(loop, outside[id]));
    replacements[id] = body.parameters.back();
    replacements[id]->name = kHoistedName;
  }
  const auto substitute = [&](Values& values) {
    for (Value& value : values) {
      if (value->id < std::ssize(replacements) && replacements[value->id] != nullptr) value = replacements[value->id];
    }
  };
  for (const auto& instruction : body.instructions()) substitute(instruction->operands);
  substitute(body.results);
}

// Null if nothing moves. The state keeps its positions.
Value hoist_from_loop(Builder& builder, Instruction& loop) {
  const std::vector<Kind> kinds[] = {classify(loop, loop.body(0), true),
                                     classify(loop, loop.body(1), trip_count(loop).value_or(0) > 0)};
  if (!contains(kinds[0], Kind::kHoisted) && !contains(kinds[1], Kind::kHoisted)) return nullptr;
  for (int i = 0; i < 2; ++i) hoist_from(builder, loop, loop.body(i), kinds[i]);
  for (const auto& body : loop.bodies) {
    put_parameters_first(*body);
    body->remove_dead();
  }
  Value wider = builder.make(Opcode::kWhile, loop.operands, {}, std::exchange(loop.bodies, {}));
  return loop.shape.is_tuple() ? wider : builder.result(wider, 0);
}

}  // namespace

bool hoist_invariants(Computation& computation) {
  bool changed = false;
  for_each_sequence(computation, [&](Computation& sequence) {
    const bool hoisted = sequence.rewrite([&](Instruction& instruction) -> Value {
      if (!instruction.is(Opcode::kWhile)) return nullptr;
      Builder builder(sequence, &instruction);
      return hoist_from_loop(builder, instruction);
    });
    if (hoisted) remove_dead_results(sequence);
    changed |= hoisted;
  });
  return changed;
}

}  // namespace stretto
