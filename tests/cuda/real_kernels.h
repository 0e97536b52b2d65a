#pragma once

#include "cuda/codegen/kernel.h"

namespace stretto::cuda {

// Whether tests use a real GPU, and the plan asks for more shared memory than that has, as an H100's may on an A100.
bool exceeds_real_gpu(const FusionPlan& plan);

// Runs the plan on the first GPU, through the driver.
std::vector<Literal> results_on_gpu(const Instruction& fusion, const FusionPlan& plan,
                                    const std::vector<Literal>& operands, Target target);

}  // namespace stretto::cuda
