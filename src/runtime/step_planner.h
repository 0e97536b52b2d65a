// From a fused computation to steps, for any back end: loops, branches, collectives, copies, calls of the host, the
// schedule and the buffers. The back end adds its kernels.
#pragma once

#include "base/flags.h"
#include "ir/hlo_printer.h"
#include "passes/fuse.h"
#include "runtime/plan.h"
#include "schedule/task_tree.h"

namespace stretto {

enum class Tuning : uint8_t { kUntuned, kTuned };

// A back end's side of one computation's tasks. The calls come in this order.
class KernelPlanner {
 public:
  virtual ~KernelPlanner() = default;

  // Notes in the tree what the task overwrites. Returns false if it is left to the host, and is then not named again.
  virtual bool lower(int task) = 0;
  // If a collective needs memory from its start to its done, the start gets that as one more result, the last.
  virtual std::optional<int64_t> scratch_bytes_of(const Instruction& /*collective*/) const { return std::nullopt; }
  // Whether the tasks, of any kind, would run as one launch.
  virtual bool forms_group(const std::vector<int>& /*tasks*/) const { return false; }
  // Gives the group its temporaries. It may be called again, with the groups in another order or with another tuning.
  // `stays_inside` holds for the values that nothing reads after the group.
  virtual void prepare(const std::vector<int>& group, const std::function<bool(int value)>& stays_inside,
                       Tuning tuning) = 0;
  // Once the tree has its buffers. It adds to the sequence's seconds too.
  virtual void add_steps(const std::vector<int>& group, Sequence& sequence) = 0;
  // A back end may have a better form for a loop.
  virtual Step finish_loop(const Instruction& /*instruction*/, LoopStep loop) { return loop; }
};

struct PlanningTarget {
  std::function<std::unique_ptr<KernelPlanner>(TaskTree&)> kernel_planner;
  const FusionNotes& notes;
  const CostModel& costs;
  bool has_tuner = false;
  double copy_seconds = 0, copy_seconds_per_byte = 0;
};

struct Plan {
  std::unique_ptr<Sequence> sequence;
  std::vector<Flight> flights;
  std::string memory_report;  // only if the flags ask for dumps
};

// Leaves the instructions in the order in which they run; the plan refers to them. The kernels are tuned, unless only
// untuned ones fit on the device. Throws RESOURCE_EXHAUSTED, which mentions `name`, if those do not either.
Plan plan_steps(Computation& computation, const Dims& donated_parameters, std::string_view name,
                const PlanningTarget& target, const Flags& flags);

// Whether it is for HostCalls to run.
inline bool is_host_call(const Instruction& instruction) {
  return instruction.is(Opcode::kCustomCall) || instruction.is(Opcode::kSend) || instruction.is(Opcode::kRecv);
}

}  // namespace stretto
