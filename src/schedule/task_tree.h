// A computation and its bodies as tasks, for any back end. The back end adds what only it knows (its kernels'
// temporaries, what they can overwrite, which run as a group), and `scheduler.h` then orders it and plans its memory.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "cost/cost_model.h"
#include "schedule/buffers.h"
#include "schedule/simulator.h"

namespace stretto {

struct TaskTree;

// What a task stands for.
struct Job {
  // A collective is a start and then, as the next task, a done. Both hold its operands and results.
  enum class Kind : uint8_t { kKernel, kStart, kDone, kControl };

  const Instruction* instruction = nullptr;
  Kind kind = Kind::kKernel;
  std::vector<int> operands, results;  // values

  // A conditional's branches; or a loop's body, followed by its condition unless `trip_count` is known.
  std::vector<std::unique_ptr<TaskTree>> bodies;
  std::optional<int64_t> trip_count;
  int scratch = -1;  // the value that holds the bodies' memory

  // From `price_tasks`.
  KernelCost kernel;
  TransferCost transfer;
  double trips = 1;                                            // known or assumed
  Collective::Timing timing = Collective::Timing::kUndecided;  // as the flags and the instruction demand
};

struct TaskTree {
  const Computation* computation = nullptr;
  bool is_loop_body = false;
  bool has_collectives = false;  // in its bodies too
  bool is_priced = false;
  TaskGraph graph;
  std::vector<Job> jobs;                   // by task
  std::vector<const Instruction*> makers;  // by value

  // A synchronous collective's start and done are one group. Those of any other are a group each.
  TaskOrder order;
  BufferPlan buffers;
  std::string_view memory_scheduler;  // whose order it took; empty for the program's own
  Totals totals;                      // of one run, once priced

  // A new value that the task writes.
  int add_output(int task, int64_t bytes);
};

using TripCounts = std::function<std::optional<int64_t>(const Instruction& loop)>;

// `donors` is empty, or has for each result the parameter that it replaces, or -1.
std::unique_ptr<TaskTree> build_tasks(const Computation& computation, const Dims& donors,
                                      const TripCounts& trip_counts);

// Calls `visit` on the bodies, innermost first, and then on `tree`.
void for_each_tree(TaskTree& tree, const std::function<void(TaskTree&)>& visit);
void for_each_tree(const TaskTree& tree, const std::function<void(const TaskTree&)>& visit);

// The parts of a loop's or conditional's scratch value, as offsets into it.
struct ControlScratch {
  Location arena;  // of each body in turn
  Location verdict;
  std::vector<Location> spares;
  int64_t bytes = 0;
};

// Of a job whose bodies have their buffers.
ControlScratch lay_out_scratch(const Job& job, const Location& scratch = {});

}  // namespace stretto
