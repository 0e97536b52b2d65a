#pragma once

#include "cuda/codegen/kernel.h"

namespace stretto::cuda {

// Runs the plan on the first GPU, through the driver.
std::vector<Literal> results_on_gpu(const Instruction& fusion, const FusionPlan& plan,
                                    const std::vector<Literal>& operands, Target target);

}  // namespace stretto::cuda
