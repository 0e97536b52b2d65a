#pragma once

#include "cpu/launch_builder.h"
#include "runtime/step_planner.h"

namespace stretto::cpu {

// Groups fusions into tiled launches, and compiles loops of small ones whole. Plans made for it refer to functions of
// the context that are yet to be generated.
PlanningTarget planning_target(const Context& context, const CostModel& costs);

}  // namespace stretto::cpu
