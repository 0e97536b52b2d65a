// The CUDA back end, as the pipeline uses it. Compiling needs no GPU, unless the tuner times kernels.
#pragma once

#include "base/flags.h"
#include "cuda/driver/gpu.h"
#include "numerics/float_mode.h"
#include "passes/fused_program.h"
#include "runtime/executable.h"
#include "runtime/tunable.h"

namespace stretto::cuda {

// Schedules the program, assigns its buffers, and generates its PTX unless `stored_code` already holds it. The result
// runs on any GPU like `gpu`, given as RunOptions::accelerator, with arrays aligned to kArrayAlignment. `tuner` may be
// null. It times kernels on `live`, which is such a GPU, or null ahead of time.
std::unique_ptr<Executable> make_executable(FusedProgram program, const GpuDescription& gpu, const Flags& flags,
                                            Subnormals subnormals, std::string_view stored_code, Tuner* tuner,
                                            Gpu* live);

}  // namespace stretto::cuda
