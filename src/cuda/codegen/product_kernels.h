// The kernels of matrix products. Each fills in a launch's threads, code and grid, and is given all the plan's arrays.
#pragma once

#include "cuda/codegen/product_epilogue.h"
#include "cuda/codegen/product_tiling.h"

namespace stretto::cuda {

// A fusion of a dot or convolution. Nothing unless `matrices_of` takes it.
std::optional<FusionPlan> plan_product(const Instruction& fusion, const Target& target, const Knobs& knobs);

// In these, the epilogue's batches are the product's for each of the tiling's parts.
KernelLaunch tiled_product(const MatrixProduct& product, const Tiling& tiling, const Epilogue& epilogue);
KernelLaunch direct_product(const MatrixProduct& product, int64_t parts, const Epilogue& epilogue);

// Adds each `joined` neighbours of the parts that `partial_sums` stored in the array, which leaves `parts`.
KernelLaunch sum_of_parts(const MatrixProduct& product, int array, int64_t joined, int64_t parts,
                          const Epilogue& epilogue);

}  // namespace stretto::cuda
