// A weight's gradient is often a transposed dot, and partitioning puts a sum over devices between the two. This moves
// the transpose ahead of that sum, where the dot can write its result in the wanted order at no cost.
#pragma once

#include "ir/graph.h"

namespace stretto {

void transpose_partial_sums(Module& module);

}  // namespace stretto
