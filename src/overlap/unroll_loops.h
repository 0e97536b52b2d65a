// Double buffering. A loop of n trips gets a body of two, and runs floor(n / 2) times; an odd n peels the first trip.
// One half's collectives can then overlap the other's kernels. Where no flag speaks of loops, the search may also
// unroll a short loop wholly.
#pragma once

#include "overlap/policy.h"

namespace stretto::overlap {

void unroll_loops(Computation& entry, Policy& policy);

}  // namespace stretto::overlap
