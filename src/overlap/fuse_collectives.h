// Collective fusion. A collective and the kernels that make its operand or read its result are cut into chunks along a
// dimension that they share, so that one chunk travels while the next is computed. No sum is cut.
#pragma once

#include "overlap/policy.h"

namespace stretto::overlap {

void fuse_collectives(Computation& entry, Policy& policy);

}  // namespace stretto::overlap
