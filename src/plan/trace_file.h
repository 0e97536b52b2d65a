#pragma once

#include "plan/plan.h"

namespace stretto::plan {

// Both timelines in the Trace Event format, which Perfetto opens. The plan must have been made with them.
std::string to_trace(const Plan& plan);

}  // namespace stretto::plan
