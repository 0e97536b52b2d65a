#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace stretto {

// By a loop's body: the number of trips, where that is known.
using TripCounts = std::unordered_map<const Computation*, int64_t>;

// Fuses the entry and every loop and branch in it, first for the library and then for generated code.
// It returns the trip counts because they cannot be read from fused loops.
TripCounts fuse(Computation& entry, const std::function<bool(const Instruction&)>& has_routine);

}  // namespace stretto
