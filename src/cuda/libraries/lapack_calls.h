#pragma once

#include "cuda/codegen/kernel.h"

namespace stretto::cuda {

// A custom call of one of jaxlib's LAPACK handlers, as cuSOLVER would run it. Nothing if cuSOLVER cannot, or if the
// call is not as the handler expects, which is then left to say so. A matrix's size alone decides among routines.
std::optional<FusionPlan> plan_lapack_call(const Instruction& custom_call, const Target& target);

}  // namespace stretto::cuda
