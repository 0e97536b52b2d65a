// Which operations NVIDIA's libraries run. Nothing here loads a library or needs a GPU.
#pragma once

#include "base/flags.h"
#include "cuda/codegen/kernel.h"

namespace stretto::cuda {

// For a fusion or a custom call; nothing if no library is to run it. Dots go to cuBLASLt and convolutions to cuDNN if
// xla_gpu_enable_triton_gemm is false, and calls of LAPACK always go to cuSOLVER. Only the result of a custom call that
// takes over an operand's memory may share it, and need not.
std::optional<FusionPlan> plan_library_call(const Instruction& instruction, const Target& target, const Flags& flags,
                                            const Knobs& knobs = {});

}  // namespace stretto::cuda
