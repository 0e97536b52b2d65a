// The kernels of loop fusions.
#pragma once

#include <memory>

#include "cuda/codegen/kernel.h"
#include "cuda/codegen/thread_space.h"

namespace stretto::cuda {

FusionPlan plan_nests(const Instruction& fusion, const Dims& planes);

// The kinds of kernel for one nest. Each fills in a launch's threads, code and grid.
using SharedNest = std::shared_ptr<const Nest>;

// A thread for each point of `space`, which loops over the other variables in their order.
KernelLaunch map_kernel(const SharedNest& nest, const ThreadSpace& space);
// Nothing unless large loads run along another variable than the stores do. Those then go through shared memory.
std::optional<KernelLaunch> transposing_kernel(const SharedNest& nest, const ThreadSpace& space);
KernelLaunch reduction_kernel(const SharedNest& nest, const ThreadSpace& results);

}  // namespace stretto::cuda
