// A kernel's parameters have room for 512 addresses, and a fusion may have more arrays, as the sum of a model's
// gradient norms does.
#pragma once

#include "cuda/codegen/kernel.h"

namespace stretto::cuda {

// Gives each kernel that has too many a list of their addresses instead: a temporary, which earlier launches fill.
// `fusion_arrays` counts the operands and results. The plan has no library call.
void list_surplus_addresses(FusionPlan& plan, size_t fusion_arrays);

}  // namespace stretto::cuda
