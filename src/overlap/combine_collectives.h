// The combiners. All-reduces, all-gathers or reduce-scatters that have the same groups and do not depend on each other
// become one with several operands, while its results stay within a threshold of bytes. That pays one latency in place
// of many, and makes each result wait for all the operands.
#pragma once

#include "overlap/policy.h"

namespace stretto::overlap {

// The kinds whose threshold a flag gives.
void combine_as_flagged(Computation& entry, Policy& policy);
// The other kinds, up to the thresholds that the search chooses.
void combine_as_chosen(Computation& entry, Policy& policy);

}  // namespace stretto::overlap
