// A profile of a real run, set beside the plan.
#pragma once

#include <span>

#include "base/flags.h"
#include "plan/plan.h"
#include "plan/recorded_run.h"

namespace stretto::plan {

// The step, its compute and the rest, and then the operations that take longest, each as the median of the runs.
// Throws if the profile has no run of the plan's module.
std::vector<Measured> compare_with_run(const Plan& plan, std::span<const RecordedEvent> events);

// What the transport's events show to be wrong: an exhausted arena, long gaps before a first send, and slow small
// reductions. `flags` are those of the run.
std::vector<Advice> diagnose_transport(const Plan& plan, std::span<const RecordedEvent> events, const Flags& flags);

}  // namespace stretto::plan
