#include "overlap/pipeline_reductions.h"

#include "base/error.h"
#include "overlap/counted_loops.h"
#include "overlap/pipelining_flags.h"

namespace stretto::overlap {
namespace {

using enum Opcode;

bool is_cheap(const Instruction& instruction) {
  constexpr Opcode kMoves[] = {kBroadcast,       kConcatenate, kDynamicSlice, kDynamicUpdateSlice,
                               kGetTupleElement, kPad,         kReduce,       kReshape,
                               kReverse,         kSlice,       kTranspose};
  return is_elementwise(instruction.opcode) || contains(std::span(kMoves), instruction.opcode);
}

// Some collectives of a loop's body, and everything that is made from their results.
class Tail {
 public:
  Tail(const Computation& body, const Values& collectives) : body_(body), holds_(body.size()) {
    for (Value collective : collectives) holds_[collective->id] = true;
    for (const auto& instruction : body.instructions()) {
      if (std::ranges::any_of(instruction->operands, [&](Value operand) { return holds(operand); }))
        holds_[instruction->id] = true;
      if (holds(instruction.get())) members_.push_back(instruction.get());
    }
    for (int64_t i = 0; i < std::ssize(body.results); ++i) {
      (holds(body.results[i]) ? late_positions_ : early_positions_).push_back(i);
    }
    for (Value member : members_) {
      for (Value operand : member->operands) note_input(operand);
    }
  }

  const Values& members() const { return members_; }
  // The parts of the state that it makes, which will lag by one trip, and the others.
  const Dims& late_positions() const { return late_positions_; }
  const Dims& early_positions() const { return early_positions_; }
  // What it reads from its own trip, which must wait with it.
  const Values& carried() const { return carried_; }

  // Whether nothing else reads the state that would lag.
  bool can_lag(const std::vector<Values>& users) const {
    return !late_positions_.empty() && std::ranges::all_of(late_positions_, [&](int64_t position) {
      Value state = body_.parameters[position];
      return !contains(body_.results, state) &&
             std::ranges::all_of(users[state->id], [&](Value user) { return holds(user); });
    });
  }

 private:
  bool holds(const Instruction* value) const { return holds_[value->id]; }

  void note_input(Value value) {
    if (holds(value) || contains(carried_, value)) return;
    if (value->is(kParameter)) {
      Value next = body_.results[value->position()];
      if (next != value && !holds(next)) carried_.push_back(value);
    } else if (is_made_again(*value)) {
      for (Value operand : value->operands) note_input(operand);
    } else {
      carried_.push_back(value);
    }
  }

  // Whether that is cheaper than carrying it.
  bool is_made_again(const Instruction& value) const {
    if (value.operands.empty()) return !value.has_side_effect() && value.bodies.empty() && !value.is(kCustomCall);
    if (value.is(kBroadcast) || value.is(kReshape)) return true;
    Value source = value.operands[0];
    return value.is(kDynamicSlice) && source->is(kParameter) && body_.results[source->position()] == source;
  }

  const Computation& body_;
  std::vector<bool> holds_;
  Values members_, carried_;
  Dims late_positions_, early_positions_;
};

bool can_defer(const Computation& body, const std::vector<Values>& users, Value collective, const Policy& policy) {
  const Tail tail(body, {collective});
  const auto can_follow = [&](Value member) {
    return is_collective(member->opcode) ? pipelining_flag(*member, policy) != false : is_cheap(*member);
  };
  if (!std::ranges::all_of(tail.members(), can_follow) || !tail.can_lag(users)) return false;
  int64_t pending_bytes = 0, carried_bytes = 0, slot_bytes = 0;
  for (Value operand : collective->operands) pending_bytes += operand->shape.bytes();
  for (Value value : tail.carried()) carried_bytes += value->shape.rank() > 0 ? value->shape.bytes() : 0;
  // Carrying a stack that the trip has changed would copy all of it.
  if (carried_bytes > 4 * pending_bytes) return false;
  for (Value result : pick(body.results, tail.late_positions())) {
    if (result->is(kDynamicUpdateSlice)) {
      slot_bytes += result->operands[1]->shape.bytes();
    } else if (pipelining_flag(*collective, policy)) {
      return false;
    }
  }
  return !collective->is(kAllReduce) || policy.flags.defer_different_sizes != false || pending_bytes == slot_bytes;
}

// The state of the new loop is the old one, and then what the tail carries.
Values pipeline(Builder& builder, const Instruction& loop, int64_t trips, const Tail& tail, bool peels_last) {
  const Computation& body = loop.body(1);
  const int64_t state_size = std::ssize(body.parameters);
  const auto run_head = [&](Computation& target, Values state) {
    Values effects = effects_and_results(body);
    effects.resize(effects.size() - state_size);
    Values copies = copies_from(body, state);
    copy_needed(target, body, joined(joined(effects, tail.carried()), pick(body.results, tail.early_positions())),
                copies);
    for (int64_t position : tail.early_positions()) state[position] = copies[body.results[position]->id];
    for (Value value : tail.carried()) state.push_back(copies[value->id]);
    return state;
  };
  const auto run_tail = [&](Computation& target, Values state) {
    Values copies = copies_from(body, state);
    for (size_t i = 0; i < tail.carried().size(); ++i) copies[tail.carried()[i]->id] = state[state_size + i];
    copy_needed(target, body, pick(body.results, tail.late_positions()), copies);
    for (int64_t position : tail.late_positions()) state[position] = copies[body.results[position]->id];
    state.resize(state_size);
    return state;
  };
  const Values first = run_head(builder.computation(), loop.operands);
  const std::unique_ptr<Computation> steady = body_taking(first, body.name);
  steady->results = run_head(*steady, run_tail(*steady, steady->parameters));
  const int64_t peeled = peels_last ? 1 : 0;
  const Values last = repeat(builder, *steady, repeat(builder, *steady, first, trips - 1 - peeled), peeled);
  return run_tail(builder.computation(), last);
}

}  // namespace

void pipeline_reductions(Computation& entry, Policy& policy) {
  replace_counted_loops(
      entry, [&](Builder& builder, const Instruction& loop, int64_t trips, int number) -> Replacement {
        const Computation& body = loop.body(1);
        const std::vector<Values> users = body.users();
        Values movable;
        for (int id = body.size(); id-- > 0;) {
          Value value = body.instructions()[id].get();
          if ((value->is(kAllReduce) || value->is(kReduceScatter)) && can_defer(body, users, value, policy))
            movable.push_back(value);
        }
        const Values reductions = choose_pipelined(movable, fmt::format("late reductions of loop {}", number), policy);
        if (reductions.empty()) return std::nullopt;
        for (Value reduction : reductions)
          policy.changes.push_back(fmt::format("pipelining: {} is deferred by one iteration", describe(*reduction)));
        // Outside the loop, the last trip's reductions can overlap the rest of that trip.
        const bool peels_last = trips > 2 && !has_pipelining_flags(policy.flags) &&
                                policy.ask({fmt::format("last trip of loop {} peeled", number), {1}}) == 1;
        return pipeline(builder, loop, trips, Tail(body, reductions), peels_last);
      });
}

}  // namespace stretto::overlap
