// The kernels of operations that are no loop nests. The caller completes their signatures, which need hold only their
// settings, and counts their arrays.
#pragma once

#include "cuda/codegen/kernel.h"
#include "passes/views.h"

namespace stretto::cuda {

// Starts the signature of a kernel that several launches of a plan share. The rest must tell it from the plan's others.
constexpr std::string_view kRepeatedKernel = "repeated ";

struct RoutineArrays {
  const Instruction& operation;
  std::vector<Strides> strides;  // of its operands, then its results
};

// Nothing unless it adds, multiplies or takes the maximum or minimum of real numbers of 32 or 64 bits.
std::optional<FusionPlan> plan_cumulative(const RoutineArrays& arrays, const Target& target, const Knobs& knobs);
// Also top-k.
FusionPlan plan_sort(const RoutineArrays& routine, const Knobs& knobs);

FusionPlan plan_fft(const RoutineArrays& arrays);
FusionPlan plan_cholesky(const RoutineArrays& arrays);
FusionPlan plan_triangular_solve(const RoutineArrays& arrays);

}  // namespace stretto::cuda
