// Orders a whole program within a device's memory, and plans its buffers: first for least memory, then to hide
// latency. The outcome depends only on the tree, its prices, the flags and the capacity.
#pragma once

#include "base/flags.h"
#include "schedule/effort.h"
#include "schedule/task_tree.h"

namespace stretto {

struct ScheduleLog {
  // One run of the latency-hiding scheduler. Both sizes are of temporaries.
  struct Attempt {
    int64_t limit_bytes = 0;
    int64_t peak_bytes = 0;
  };

  int64_t capacity_bytes = 0;
  int64_t fixed_bytes = 0;        // parameters, constants and results
  int64_t limit_bytes = 0;        // for temporaries: the slop factor's share of what is left
  int64_t unscheduled_bytes = 0;  // the temporaries in the memory scheduler's order
  double unscheduled_seconds = 0;
  std::vector<Attempt> attempts;
  int kept = -1;  // the attempt, or none if overlap had to be given up to fit
  int64_t evaluations = 0;
};

// --stretto_memory_limit_bytes, or else the model's.
int64_t device_capacity(const CostModel& model, const Flags& flags);

// Of one computation in its present order, once its bodies have theirs.
void plan_buffers(TaskTree& tree);

// Every computation of the tree must have its groups.
ScheduleLog order_for_memory(TaskTree& tree, const Flags& flags, int64_t capacity_bytes);

// Of a priced tree, after `order_for_memory`. It never takes a program that fitted over the capacity.
void order_for_overlap(TaskTree& tree, const Flags& flags, Effort effort, ScheduleLog& log);

}  // namespace stretto
