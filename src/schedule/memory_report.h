// Where a scheduled program's memory goes.
#pragma once

#include "schedule/forecast.h"
#include "schedule/scheduler.h"

namespace stretto {

// Parameters, constants, and results that have no donor: all that is held throughout a run.
int64_t fixed_bytes(const TaskTree& tree);
int64_t peak_bytes(const TaskTree& tree);

// By group: the bytes of temporaries in use.
std::vector<int64_t> temporaries_over_time(const TaskTree& tree);
// Largest first.
std::vector<LiveBuffer> live_at_peak(const TaskTree& tree);

// For the dump: the schedulers' choices, their attempts, and the buffers at the peak.
std::string memory_report(const TaskTree& tree, const ScheduleLog& log, const Flags& flags);

// Throws RESOURCE_EXHAUSTED, with the largest buffers and the remedies, if the peak exceeds the capacity.
void check_fits(const TaskTree& tree, const ScheduleLog& log, const Flags& flags, std::string_view program_name);

}  // namespace stretto
