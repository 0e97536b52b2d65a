// Backward pipelining. Each trip of a loop issues the next one's all-gathers, with the chain of operations that makes
// their operands, and hands the results on in the loop's state. The first gathers go ahead of the loop, and the last
// trip, which issues none, after it.
#pragma once

#include "overlap/policy.h"

namespace stretto::overlap {

void pipeline_gathers(Computation& entry, Policy& policy);

}  // namespace stretto::overlap
