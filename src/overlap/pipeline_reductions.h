// Forward pipelining. An all-reduce or reduce-scatter whose result only reaches a stacked output waits for the next
// trip of its loop, together with its tail: the cheap operations up to the store. The first trip, which has nothing
// waiting, goes ahead of the loop, and the last tail after it. The search may also defer a tail that adds to a running
// sum, which keeps its order.
#pragma once

#include "overlap/policy.h"

namespace stretto::overlap {

void pipeline_reductions(Computation& entry, Policy& policy);

}  // namespace stretto::overlap
