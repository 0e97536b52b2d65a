#pragma once

#include "cuda/collectives/collective_set.h"
#include "cuda/kernel_set.h"
#include "cuda/tuned_fusion.h"
#include "runtime/step_planner.h"

namespace stretto::cuda {

// What all the steps of one program share.
struct Context {
  TuningSite site;
  const FusionNotes& notes;
  const CostModel& costs;
  KernelSet& kernels;
  const CollectiveSet& collectives;
};

// Gives each fusion and custom call a library's call or kernels, which it adds to the context's. What has neither is
// left to the host, with a warning. Plans made for it run only on a GpuProcessor.
PlanningTarget planning_target(const Context& context);

}  // namespace stretto::cuda
