// Greedy schedules against the simulator's clock.
#pragma once

#include <climits>

#include "schedule/memory_model.h"
#include "schedule/simulator.h"

namespace stretto {

struct Workload {
  Dependencies graph;
  std::vector<Activity> activities;
  int in_flight_limit = INT_MAX;

  // With time running backwards, so that dones are starts.
  Workload reversed() const;
};

struct ListRule {
  // The device or a link stays idle for something more urgent, if the wait is under this share of what it could begin.
  double patience = 0;
  bool links_keep_order = false;  // a link always waits for its most urgent transfer
  double slowdown = 1;            // of transfers
};

struct MemoryBound {
  const MemoryModel::Profile* profile = nullptr;  // null for no bound
  int64_t bytes = 0;
};

// Whenever the device or a link falls idle, it gets the most urgent node that is ready. `by_urgency` has every node. A
// start is issued at the last moment that keeps its link busy. A bound needs the given order to be one that works.
NodeOrder list_schedule(const Workload& workload, const std::vector<int>& by_urgency, const ListRule& rule,
                        const MemoryBound& bound = {});

}  // namespace stretto
