// Loops of known length, taken apart and put together again.
#pragma once

#include "overlap/editing.h"
#include "passes/value_ranges.h"

namespace stretto::overlap {

// `number` counts such loops from 1, in the order in which they are offered.
using LoopRule = std::function<Replacement(Builder&, const Instruction& loop, int64_t trips, int number)>;

// Offers `rule` each loop that is known to run at least once, innermost first. In trips that it has peeled, counters
// are then folded, and what they index is read where it was made.
void replace_counted_loops(Computation& entry, const LoopRule& rule);

// The constant that a loop's body adds to the state at `position`, if it is such a counter.
std::optional<WideInteger> counter_step(const Computation& body, int64_t position);

// Runs `body` on `state` that many times, in a loop if that is more than once, and returns the final state.
Values repeat(Builder& builder, const Computation& body, const Values& state, int64_t trips);

// An empty body that takes such a state.
std::unique_ptr<Computation> body_taking(const Values& state, const std::string& name);
// What a loop's body needs for one trip: its side effects, in order, and then its results.
Values effects_and_results(const Computation& body);
// For `copy_needed`: the body's parameters stand for the first of `state`.
Values copies_from(const Computation& body, const Values& state);

}  // namespace stretto::overlap
