// From a tree of tasks and a cost model to what the simulator runs.
#pragma once

#include "base/flags.h"
#include "schedule/task_tree.h"

namespace stretto {

// A flag that forbids overlap wins over one that demands it, and both over the instruction.
Collective::Timing timing_of(const Instruction& collective, const Flags& flags);

// Fills in the prices of every job, and the timing that the flags demand of each collective.
void price_tasks(TaskTree& tree, const CostModel& model, const Flags& flags, int64_t assumed_trips);

struct BodyRuns {
  const TaskTree* body = nullptr;
  double count = 0;
};

// What one run of a job is taken to run: a loop's body and condition, or a conditional's slowest branch.
std::vector<BodyRuns> runs_of(const Job& job);

// By group. The bodies must have their totals.
std::vector<Activity> activities_of(const TaskTree& tree, const TaskOrder& order);

}  // namespace stretto
