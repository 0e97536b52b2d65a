// Looks for the flags that shorten a step within the memory limit, by changing one at a time.
#pragma once

#include "plan/planner.h"

namespace stretto::plan {

// On GPUs a flag that is not given starts at XLA's default, since XLA is what would run the program. On CPUs it starts
// unset, which leaves it to the cost model.
Search search_flags(const Planner& planner, const Request& request);

}  // namespace stretto::plan
