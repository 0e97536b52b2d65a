// The latency-hiding scheduler, for one computation. It makes list schedules under several rules, passes the best back
// and forth through time, and then searches among small moves, judging each order with the simulator.
#pragma once

#include "schedule/effort.h"
#include "schedule/list_schedule.h"

namespace stretto {

struct HidingProblem {
  Workload workload;  // in the memory scheduler's order, with each done right after its start
  MemoryModel memory;
  // For `memory`. Where the given order itself needs more, that much is allowed.
  int64_t memory_limit = INT64_MAX / 2;
  std::vector<int> must_overlap;  // starts that should have work before their done even if it gains nothing
  double share = 1;               // of the effort, which the computations of a program divide
};

struct HidingResult {
  NodeOrder order;
  double seconds = 0;
  double list_seconds = 0;  // of the plain list schedule, by critical path; never less than `seconds`
  int64_t evaluations = 0;
};

// The result is within the limits, and no slower than the given order.
HidingResult hide_latency(const HidingProblem& problem, Effort effort);

}  // namespace stretto
