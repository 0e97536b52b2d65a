// Collective matmuls. An all-gather and the dot that reads it, or a dot and the reduce-scatter of its result, become
// one partial dot for each member of the group, and permutes that carry one window each. A device starts on its own
// window, which needs no transfer.
//
// The bits stay the same. Windows of a contracting dimension must be subtrees of the sum, and are added as its tree
// says. Ahead of a reduce-scatter, each partial product goes straight to its owner, who adds them by the tree of ranks.
#pragma once

#include "overlap/policy.h"

namespace stretto::overlap {

void window_einsums(Computation& entry, Policy& policy);

}  // namespace stretto::overlap
