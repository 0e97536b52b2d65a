#include "runtime/step_planner.h"

#include <limits>
#include <utility>

#include "base/cancellation.h"
#include "schedule/grouping.h"
#include "schedule/memory_report.h"
#include "schedule/pricing.h"
#include "schedule/write_back.h"

namespace stretto {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

// Of one computation. Constructing it lowers the tasks and groups them, and `prepare` gives the groups their memory.
// Once the tree is scheduled, `build` makes the steps.
class StepPlanner {
 public:
  StepPlanner(TaskTree& tree, const PlanningTarget& target)
      : tree_(tree),
        target_(target),
        kernels_(target.kernel_planner(tree)),
        parts_(tree.jobs.size()),
        sequence_(std::make_unique<Sequence>()) {
    for (int task = 0; task < parts_.size(); ++task) lower(task);
    group_tasks(tree_, [&](const std::vector<int>& tasks) { return kernels_->forms_group(tasks); });
  }

  void prepare(Tuning tuning) {
    const TaskOrder& order = tree_.order;
    std::vector<size_t> last_read(tree_.graph.values.size());
    for (size_t time = 0; time < order.size(); ++time) {
      for (int task : order[time]) {
        for (int value : tree_.graph.tasks[task].reads) last_read[value] = time;
      }
    }
    for (const TaskResult& result : tree_.graph.results) last_read[result.value] = order.size();
    for (size_t time = 0; time < order.size(); ++time) {
      stop_if_cancelled();
      const Part& first = parts_[order[time][0]];
      if (first.has_kernels)
        kernels_->prepare(order[time], [&](int value) { return last_read[value] <= time; }, tuning);
      for (const auto& body : first.bodies) body->prepare(tuning);
    }
  }

  std::unique_ptr<Sequence> build() {
    BufferPlan& buffers = tree_.buffers;
    for (size_t value = 0; value < tree_.makers.size(); ++value) {
      if (tree_.graph.values[value].kind != TaskValue::Kind::kConstant) continue;
      const Instruction& constant = *tree_.makers[value];
      sequence_->constants.push_back(constant.is(Opcode::kConstant) ? constant.literal() : Literal());
    }
    for (size_t time = 0; time < tree_.order.size(); ++time) {
      add_copies(buffers.copies_before[time]);
      add_group(tree_.order[time]);
    }
    add_copies(buffers.final_copies);
    sequence_->result_slots = buffers.result_slots;
    sequence_->first_spare_slot = buffers.first_spare_slot;
    sequence_->spare_bytes = buffers.spare_bytes;
    sequence_->rotation = buffers.rotation;
    sequence_->arena_bytes = buffers.arena_bytes;
    return std::move(sequence_);
  }

 private:
  struct Part {
    bool has_kernels = false;
    std::vector<std::unique_ptr<StepPlanner>> bodies;
    int transfer = -1;
    int scratch = -1;  // the value that a collective works in
  };

  void lower(int task) {
    stop_if_cancelled();
    const Job& job = tree_.jobs[task];
    Part& part = parts_[task];
    for (const auto& body : job.bodies) part.bodies.push_back(std::make_unique<StepPlanner>(*body, target_));
    if (job.kind == Job::Kind::kStart) lower_collective(task, task + 1);
    if (job.kind == Job::Kind::kKernel && !job.instruction->is(Opcode::kPartitionId))
      part.has_kernels = kernels_->lower(task);
  }

  void lower_collective(int start, int done) {
    parts_[start].transfer = parts_[done].transfer = sequence_->transfer_count++;
    const std::optional<int64_t> bytes = kernels_->scratch_bytes_of(*tree_.jobs[start].instruction);
    if (!bytes) return;
    parts_[start].scratch = tree_.add_output(start, *bytes);
    tree_.graph.tasks[done].reads.push_back(parts_[start].scratch);
  }

  void add_copies(const std::vector<Copy>& copies) {
    for (const Copy& copy : copies) {
      sequence_->seconds += target_.copy_seconds + static_cast<double>(copy.from.bytes) * target_.copy_seconds_per_byte;
      sequence_->steps.emplace_back(copy);
    }
  }

  void add_group(const std::vector<int>& group) {
    if (parts_[group[0]].has_kernels) return kernels_->add_steps(group, *sequence_);
    for (int task : group) sequence_->steps.push_back(step_of(tree_.jobs[task], parts_[task]));
  }

  Location location_of(int value) const { return tree_.buffers.locations[value]; }

  std::vector<Location> locate(std::span<const int> values) const {
    std::vector<Location> places;
    for (int value : values) places.push_back(location_of(value));
    return places;
  }

  Step step_of(const Job& job, Part& part) {
    if (job.kind == Job::Kind::kStart) return start_step(job, part);
    if (job.kind == Job::Kind::kDone) return DoneStep{job.instruction, part.transfer};
    if (job.instruction->is(Opcode::kWhile)) return loop_step(job, part);
    if (job.instruction->is(Opcode::kConditional)) return branch_step(job, part);
    if (job.instruction->is(Opcode::kPartitionId)) return PartitionIdStep{location_of(job.results[0])};
    return host_step(job);
  }

  StartStep start_step(const Job& job, const Part& part) const {
    StartStep step{job.instruction, part.transfer, locate(job.operands), locate(job.results)};
    if (part.scratch >= 0) step.results.push_back(location_of(part.scratch));
    return step;
  }

  Step loop_step(const Job& job, Part& part) {
    LoopStep loop{.trip_count = job.trip_count, .state = locate(job.results)};
    if (!job.trip_count) loop.condition = part.bodies[1]->build();
    loop.body = part.bodies[0]->build();
    for (size_t i = 0; i < job.operands.size(); ++i) loop.changes.push_back(job.results[i] != job.operands[i]);
    ControlScratch scratch = lay_out_scratch(job, location_of(job.scratch));
    loop.arena = scratch.arena;
    loop.verdict = scratch.verdict;
    loop.spares = std::move(scratch.spares);
    sequence_->seconds += job.trip_count ? static_cast<double>(*job.trip_count + 1) * loop.body->seconds : kUnbounded;
    return kernels_->finish_loop(*job.instruction, std::move(loop));
  }

  BranchStep branch_step(const Job& job, Part& part) {
    BranchStep step{.index = location_of(job.operands[0]),
                    .arguments = locate(std::span(job.operands).subspan(1)),
                    .results = locate(job.results),
                    .arena = lay_out_scratch(job, location_of(job.scratch)).arena};
    double seconds = 0;
    for (const auto& body : part.bodies)
      seconds = std::max(seconds, step.branches.emplace_back(body->build())->seconds);
    sequence_->seconds += seconds;
    return step;
  }

  // An aliased operand that must survive has been copied to the result, and the handler may write through either.
  HostStep host_step(const Job& job) {
    sequence_->seconds = kUnbounded;
    HostStep step{job.instruction, locate(job.operands), locate(job.results)};
    const auto* call = std::get_if<CustomCall>(&job.instruction->attributes);
    for (size_t i = 0; call != nullptr && i < call->aliased_operands.size(); ++i) {
      if (call->aliased_operands[i] >= 0) step.operands[call->aliased_operands[i]] = step.results[i];
    }
    return step;
  }

  TaskTree& tree_;
  const PlanningTarget& target_;
  const std::unique_ptr<KernelPlanner> kernels_;
  std::vector<Part> parts_;  // by task
  std::unique_ptr<Sequence> sequence_;
};

}  // namespace

Plan plan_steps(Computation& computation, const Dims& donated_parameters, std::string_view name,
                const PlanningTarget& target, const Flags& flags) {
  const auto trip_count = [&](const Instruction& loop) -> std::optional<int64_t> {
    const auto known = target.notes.trip_counts.find(&loop.body(1));
    return known == target.notes.trip_counts.end() ? std::nullopt : std::optional(known->second);
  };
  const std::unique_ptr<TaskTree> tree = build_tasks(computation, donated_parameters, trip_count);
  if (tree->has_collectives) price_tasks(*tree, target.costs, flags, kAssumedTrips);
  StepPlanner planner(*tree, target);

  // Processes may tune differently and must agree on the order of collectives, so such a program is scheduled once, for
  // untuned kernels.
  ScheduleLog log;
  bool keeps_order = false;
  const auto fits_with = [&](Tuning tuning) {
    planner.prepare(tuning);
    if (std::exchange(keeps_order, tree->has_collectives)) {
      for_each_tree(*tree, plan_buffers);
    } else {
      log = order_for_memory(*tree, flags, device_capacity(target.costs, flags));
      order_for_overlap(*tree, flags, Effort::kFull, log);
    }
    return peak_bytes(*tree) <= log.capacity_bytes;
  };
  const bool may_tune = target.has_tuner && (!tree->has_collectives || fits_with(Tuning::kUntuned));
  const bool fits = (may_tune && fits_with(Tuning::kTuned)) || fits_with(Tuning::kUntuned);
  if (!fits) check_fits(*tree, log, flags, name);

  Plan result{planner.build(), write_back(*tree, computation)};
  if (!flags.dump_to.empty() || flags.dump_as_text) result.memory_report = memory_report(*tree, log, flags);
  return result;
}

}  // namespace stretto
