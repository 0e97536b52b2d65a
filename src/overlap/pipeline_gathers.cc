#include "overlap/pipeline_gathers.h"

#include "base/error.h"
#include "overlap/counted_loops.h"
#include "overlap/pipelining_flags.h"
#include "passes/hoist_invariants.h"

namespace stretto::overlap {
namespace {

using enum Opcode;
using Mask = std::vector<bool>;

// By id: `value` and all that it is made from.
Mask sources_of(const Computation& body, const Instruction& value) {
  Mask sources(body.size());
  sources[value.id] = true;
  for (int id = value.id; id >= 0; --id) {
    if (!sources[id]) continue;
    for (Value operand : body.instructions()[id]->operands) sources[operand->id] = true;
  }
  return sources;
}

class ChainChecker {
 public:
  ChainChecker(const Computation& body, const Flags& flags) : body_(body), flags_(flags), users_(body.users()) {
    for (const auto& instruction : body.instructions()) {
      const auto varies = [&](Value operand) { return !is_invariant_[operand->id]; };
      is_invariant_.push_back(instruction->is(kParameter) ? body.results[instruction->position()] == instruction.get()
                                                          : std::ranges::none_of(instruction->operands, varies));
    }
  }

  bool can_move(const Instruction& gather) const {
    const Mask chain = sources_of(body_, gather);
    for (int id = 0; id < gather.id; ++id) {
      if (chain[id] && !can_be_in_chain(*body_.instructions()[id], chain, gather)) return false;
    }
    return true;
  }

 private:
  bool can_be_in_chain(const Instruction& link, const Mask& chain, const Instruction& gather) const {
    if (link.has_side_effect() || link.is(kWhile) || link.is(kConditional) || link.is(kCustomCall)) return false;
    const bool is_shared = std::ranges::any_of(users_[link.id], [&](Value user) { return !chain[user->id]; }) ||
                           (!link.is(kParameter) && contains(body_.results, &link));
    if (is_invariant_[link.id]) {
      const bool is_operation = link.is(kParameter) ? link.name == kHoistedName : !link.is(kConstant);
      if (is_operation && is_shared && flags_.loop_invariant_in_chain == TriState::kDisabled) return false;
    } else if (link.is(kParameter) && !counter_step(body_, link.position())) {
      // Its next value comes too late if this trip's gather goes into it.
      return flags_.loop_variant_in_chain != TriState::kDisabled &&
             !sources_of(body_, *body_.results[link.position()])[gather.id];
    }
    // What is shared is computed twice.
    return !is_shared || !(is_contraction(link) || is_collective(link.opcode));
  }

  const Computation& body_;
  const Flags& flags_;
  std::vector<Values> users_;
  Mask is_invariant_;
};

// The arrays that the gathers give.
Values gathered_values(const Computation& body, const Values& gathers) {
  Values values;
  for (const auto& instruction : body.instructions()) {
    const Instruction* source = instruction->is(kGetTupleElement) ? instruction->operands[0] : instruction.get();
    if (!instruction->shape.is_tuple() && contains(gathers, source)) values.push_back(instruction.get());
  }
  return values;
}

Values pipeline(Builder& builder, const Instruction& loop, int64_t trips, const Values& gathered) {
  const Computation& body = loop.body(1);
  const size_t state_size = body.parameters.size();
  const auto with_gathered = [&](Computation& target, const Values& state) {
    Values copies = copies_from(body, state);
    return joined(state, copy_needed(target, body, gathered, copies));
  };
  const auto run_trip = [&](Computation& target, const Values& state) {
    Values copies = copies_from(body, state);
    for (size_t i = 0; i < gathered.size(); ++i) copies[gathered[i]->id] = state[state_size + i];
    const Values made = copy_needed(target, body, effects_and_results(body), copies);
    return Values(made.end() - std::ssize(body.results), made.end());
  };
  const Values first = with_gathered(builder.computation(), loop.operands);
  const std::unique_ptr<Computation> steady = body_taking(first, body.name);
  steady->results = with_gathered(*steady, run_trip(*steady, steady->parameters));
  return run_trip(builder.computation(), repeat(builder, *steady, first, trips - 1));
}

}  // namespace

void pipeline_gathers(Computation& entry, Policy& policy) {
  replace_counted_loops(
      entry, [&](Builder& builder, const Instruction& loop, int64_t trips, int number) -> Replacement {
        const Computation& body = loop.body(1);
        const ChainChecker checker(body, policy.flags);
        Values movable;
        for (const auto& instruction : body.instructions()) {
          if (instruction->is(kAllGather) && checker.can_move(*instruction)) movable.push_back(instruction.get());
        }
        const Values gathers = choose_pipelined(movable, fmt::format("early gathers of loop {}", number), policy);
        if (gathers.empty()) return std::nullopt;
        for (Value gather : gathers)
          policy.changes.push_back(fmt::format("pipelining: {} is issued one iteration early", describe(*gather)));
        return pipeline(builder, loop, trips, gathered_values(body, gathers));
      });
}

}  // namespace stretto::overlap
