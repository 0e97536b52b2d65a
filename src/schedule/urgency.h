// Rankings of nodes for list schedules, most urgent first.
#pragma once

#include "schedule/list_schedule.h"

namespace stretto {

// The longest chain of dependencies first.
std::vector<int> by_critical_path(const Workload& workload);

// As given, but with each transfer and what feeds it early enough to arrive in time for its first reader.
std::vector<int> by_deadline(const Workload& workload);

// What feeds the first transfer, then what feeds the second, and last what feeds none.
std::vector<int> by_transfer_fed(const Workload& workload);

// For a schedule in the other direction of time: what ends last in `order` first.
std::vector<int> by_latest_end(const Workload& workload, const NodeOrder& order, double slowdown);

}  // namespace stretto
