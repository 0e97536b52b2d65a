// Plans a fusion with the settings that the tuner has for it.
#pragma once

#include "base/flags.h"
#include "cuda/codegen/kernel.h"
#include "runtime/tunable.h"

namespace stretto::cuda {

class Gpu;
struct GpuDescription;

// The device in the keys of tuning results.
std::string tuning_device(const GpuDescription& gpu);

struct TuningSite {
  const Flags& flags;
  Target target;
  Gpu* gpu = nullptr;      // null ahead of time: nothing is timed, and a result of any GPU of the architecture will do
  Tuner* tuner = nullptr;  // null for the defaults
};

// Gives generated kernels or a library's call. It is called many times, with other settings.
using FusionPlanner = std::function<std::optional<FusionPlan>(const Knobs&)>;

struct TunedPlan {
  std::optional<FusionPlan> plan;
  Settings settings;  // empty for the default
};

TunedPlan plan_tuned(const Instruction& fusion, const Dims& planes, const FusionPlanner& planner,
                     const TuningSite& site);

}  // namespace stretto::cuda
