#include "schedule/forecast.h"

#include "passes/trip_count.h"
#include "schedule/estimate.h"
#include "schedule/grouping.h"
#include "schedule/pricing.h"
#include "schedule/scheduler.h"

namespace stretto {
namespace {

// A back end knows which inputs its kernels can overwrite. Here, any that is shaped like the result.
void assume_overwrites(TaskTree& tree) {
  for (size_t id = 0; id < tree.jobs.size(); ++id) {
    const Job& job = tree.jobs[id];
    const Instruction& instruction = *job.instruction;
    const auto* fusion = std::get_if<Fusion>(&instruction.attributes);
    std::vector<Overwrite>& overwrites = tree.graph.tasks[id].overwrites;
    if (!overwrites.empty() ||
        !(fusion != nullptr ? fusion->kind == Fusion::Kind::kLoop : is_elementwise(instruction.opcode)))
      continue;
    // Results and operands of one shape pair up in their order.
    std::vector<bool> taken(job.operands.size());
    for (int result = 0; result < job.results.size(); ++result) {
      const Shape& shape = instruction.shape.result(result);
      for (size_t operand = 0; operand < job.operands.size(); ++operand) {
        const Shape& other = instruction.operands[operand]->shape;
        if (taken[operand] || other.dims != shape.dims || other.bytes() != shape.bytes()) continue;
        overwrites.push_back({job.operands[operand], job.results[result]});
        taken[operand] = true;
        if (job.results.size() > 1) break;
      }
    }
  }
}

void list_work(const TaskTree& tree, double runs, Forecast& result) {
  for (const Job& job : tree.jobs) {
    if (job.kind == Job::Kind::kKernel) result.kernels.push_back({job.instruction, job.kernel, runs});
    if (job.instruction->is(Opcode::kWhile) && !job.trip_count)
      result.loops_of_unknown_length.push_back(job.instruction);
    for (const auto& [body, count] : runs_of(job)) list_work(*body, runs * count, result);
  }
}

}  // namespace

Forecast forecast(const Computation& computation, const CostModel& model, const Flags& flags,
                  const ForecastOptions& options) {
  const std::unique_ptr<TaskTree> tree =
      build_tasks(computation, options.donated_parameters, options.trip_count ? options.trip_count : trip_count);
  price_tasks(*tree, model, flags, options.assumed_trips);
  for_each_tree(*tree, [](TaskTree& part) {
    assume_overwrites(part);
    group_tasks(part, [](const std::vector<int>&) { return false; });
  });
  Forecast result{.capacity_bytes = device_capacity(model, flags)};
  const int64_t most_spans = options.with_timeline ? std::max<int64_t>(options.most_spans, 1) : 0;
  ScheduleLog log = order_for_memory(*tree, flags, result.capacity_bytes);
  result.unscheduled = estimate_of(*tree, most_spans);
  order_for_overlap(*tree, flags, options.effort, log);
  result.scheduled = estimate_of(*tree, most_spans);
  // Equal times can differ by rounding.
  constexpr double kRounding = 1 + 1e-9;
  if (result.scheduled.step_seconds <= result.unscheduled.step_seconds * kRounding)
    result.unscheduled.step_seconds = std::max(result.unscheduled.step_seconds, result.scheduled.step_seconds);
  result.evaluations = log.evaluations;
  list_work(*tree, 1, result);
  return result;
}

}  // namespace stretto
