// From a forecast, which points into a module, to a plan, which does not.
#pragma once

#include "cost/cluster.h"
#include "plan/plan.h"

namespace stretto::plan {

// Fills in the steps, the operations and all that is summed from them.
Plan summarise(const Forecast& forecast, const DeviceRates& device);

}  // namespace stretto::plan
