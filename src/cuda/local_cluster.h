// A GPU, as the cost model sees it.
#pragma once

#include "cost/unified_model.h"
#include "cuda/driver/gpu.h"

namespace stretto::cuda {

// The GPU's model, fit for a file's name. Its calibration is in the directory of this name under `calibration_root()`.
std::string gpu_type(const GpuDescription& gpu);

// From the GPU's description and the published rates of its architecture. It has no tables.
Cluster uncalibrated_cluster(const GpuDescription& gpu);

// From this type of GPU's calibration, if there is one. It measures nothing. `devices` is how many a host has.
Cluster local_cluster(const GpuDescription& gpu, int64_t devices = 1);

// The prices of a module that is compiled for that GPU. One that spans hosts ignores their calibrations, which may
// differ.
std::unique_ptr<CostModel> cost_model_for(const GpuDescription& gpu, const Module& module, const Flags& flags);

}  // namespace stretto::cuda
