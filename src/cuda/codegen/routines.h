// The kernels of operations that are no loop nests. Their signatures and counts of arrays are left to the caller.
#pragma once

#include "cuda/codegen/kernel.h"
#include "cuda/codegen/matrix_product.h"
#include "passes/views.h"

namespace stretto::cuda {

struct RoutineArrays {
  const Instruction& operation;
  std::vector<Strides> strides;  // of its operands, then its results
};

MatrixProduct dot_matrices(const RoutineArrays& arrays);
MatrixProduct convolution_matrices(const RoutineArrays& arrays);

// Nothing unless it adds, multiplies or takes the maximum or minimum of real numbers of 32 or 64 bits.
std::optional<FusionPlan> plan_cumulative(const RoutineArrays& arrays, const Target& target, const Knobs& knobs);
// Also top-k.
FusionPlan plan_sort(const RoutineArrays& routine, const Knobs& knobs);

}  // namespace stretto::cuda
