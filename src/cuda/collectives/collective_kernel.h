// The kernels of collectives are ordinary fusions, so their arithmetic is that of any other operation.
#pragma once

#include "cuda/collectives/recipe.h"

namespace stretto::cuda {

// It is added to `holder`, with a parameter for its operand.
const Instruction& fusion_of(const CollectiveKernel& kernel, Computation& holder);

}  // namespace stretto::cuda
