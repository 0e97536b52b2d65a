// What can be known about a loop from its counters: scalar integers that change by a constant on every trip.
#pragma once

#include <optional>

#include "passes/value_ranges.h"

namespace stretto {

// How many times the body of a simplified `while` runs, if that is fixed.
std::optional<int64_t> trip_count(const Instruction& loop);

// Whether the body hands on the state at `position` as it got it.
bool is_unchanged_state(const Instruction& loop, int64_t position);

// The ranges of the parameters of the loop's body, given those of the computation that holds the loop.
ParameterRanges state_ranges(const Instruction& loop, ValueRanges& outer);

}  // namespace stretto
