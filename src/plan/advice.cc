#include "plan/advice.h"

#include <fmt/core.h>

#include "base/text.h"

namespace stretto::plan {
namespace {

// A smaller share of the step is not worth a line.
constexpr double kNoticeable = 0.02;
constexpr int64_t kSmallTransferBytes = 1 << 20;

// For a shell, since a name from the module is pasted into a command.
std::string in_single_quotes(std::string_view text) {
  std::string quoted = "'";
  for (const char character : text) quoted += character == '\'' ? R"('\'')" : std::string(1, character);
  return quoted + "'";
}

void advise_on_memory(const Plan& plan, const Flags& flags, std::vector<Advice>& advice) {
  if (plan.fits()) return;
  const auto excess = [&](const Step& step) {
    return bytes_text(static_cast<double>(step.peak_bytes - plan.capacity_bytes));
  };
  if (plan.unscheduled.peak_bytes <= plan.capacity_bytes) {
    advice.push_back({fmt::format("It is {} over a device's memory, and fits without overlap.", excess(plan.scheduled)),
                      "--xla_gpu_enable_latency_hiding_scheduler=false"});
    return;
  }
  advice.push_back(
      {fmt::format("It is {} over a device's memory even without overlap. Shard it over more devices, shrink the batch "
                   "or recompute more.{}",
                   excess(plan.unscheduled),
                   flags.memory_scheduler == "kBrkga" ? "" : " A longer search for an order may save a little."),
       flags.memory_scheduler == "kBrkga" ? ""
                                          : "--xla_memory_scheduler=kBrkga --xla_latency_hiding_scheduler_rerun=5"});
}

struct KindFlags {
  std::string_view opcode, name;
  std::optional<bool> Flags::* pipelined;
  std::optional<int64_t> Flags::* combine_bytes;
};
constexpr KindFlags kKinds[] = {
    {"all-gather", "all_gather", &Flags::pipelined_all_gather, &Flags::all_gather_combine_bytes},
    {"reduce-scatter", "reduce_scatter", &Flags::pipelined_reduce_scatter, &Flags::reduce_scatter_combine_bytes},
    {"all-reduce", "all_reduce", &Flags::pipelined_all_reduce, &Flags::all_reduce_combine_bytes}};

// A flag that is unset is already the cost model's choice.
void advise_on_kind(const Plan& plan, const Flags& flags, const KindFlags& kind, std::vector<Advice>& advice) {
  double in_loops = 0;
  double small = 0;
  for (const Exposure& exposure : plan.scheduled.collectives) {
    const Operation& operation = plan.operations[exposure.operation];
    if (operation.opcode != kind.opcode) continue;
    if (operation.runs > 1) in_loops += exposure.exposed_seconds;
    if (operation.transfer_bytes < kSmallTransferBytes) small += exposure.exposed_seconds;
  }
  const double noticeable = kNoticeable * plan.scheduled.step_seconds;
  if (in_loops > noticeable && flags.*kind.pipelined == false) {
    advice.push_back({fmt::format("The {}s in loops expose {}. Pipelining lets them overlap a neighbouring iteration.",
                                  kind.opcode, duration_text(in_loops)),
                      fmt::format("--xla_gpu_enable_pipelined_{}=true", kind.name)});
  }
  if (small > noticeable && (flags.*kind.combine_bytes).value_or(kSmallTransferBytes) < kSmallTransferBytes) {
    advice.push_back({fmt::format("Small {}s expose {}, mostly in latency. Combined, they would pay that once.",
                                  kind.opcode, duration_text(small)),
                      fmt::format("--xla_gpu_{}_combine_threshold_bytes={}", kind.name, 32 << 20)});
  }
}

void advise_on_time(const Plan& plan, const Flags& flags, std::vector<Advice>& advice) {
  const Step& step = plan.scheduled;
  const double noticeable = kNoticeable * step.step_seconds;
  if (step.communication_seconds == 0) return;
  if (step.exposed_communication_seconds <= noticeable) {
    advice.push_back({"Communication is hidden. Only quicker kernels or less recomputation will shorten this step."});
    return;
  }
  if (!flags.latency_hiding) {
    advice.push_back({fmt::format("Latency hiding is off, so all {} of communication is exposed.",
                                  duration_text(step.exposed_communication_seconds)),
                      "--xla_gpu_enable_latency_hiding_scheduler=true"});
  }
  for (const KindFlags& kind : kKinds) advise_on_kind(plan, flags, kind, advice);
  if (step.busiest_link_seconds > step.compute_seconds + noticeable) {
    advice.push_back(
        {fmt::format("The busiest link needs {} and the kernels only {}, so no schedule can hide it all. "
                     "Give each device more work, or use a faster link.",
                     duration_text(step.busiest_link_seconds), duration_text(step.compute_seconds))});
  } else if (step.critical_path_seconds > step.compute_seconds + noticeable) {
    advice.push_back(
        {fmt::format("A chain of kernels and collectives that wait for each other takes {}, which no order "
                     "can shorten. Shard it differently, or split the batch into independent parts.",
                     duration_text(step.critical_path_seconds))});
  } else if (flags.latency_hiding && plan.fits() && step.peak_bytes > plan.capacity_bytes / 10 * 9) {
    advice.push_back(
        {"Memory is nearly full, which keeps collectives from starting early. More of it would hide more."});
  } else if (flags.latency_hiding && !step.collectives.empty()) {
    const Exposure& worst = step.collectives[0];
    advice.push_back({fmt::format(
        "{} of communication is exposed, the most by {} ({}).", duration_text(step.exposed_communication_seconds),
        plan.operations[worst.operation].source_name(), duration_text(worst.exposed_seconds))});
  }
}

}  // namespace

std::vector<Advice> advise(const Plan& plan, const Flags& flags) {
  std::vector<Advice> advice;
  for (const UnknownLoop& loop : plan.unknown_loops) {
    const std::string place =
        loop.origin.file.empty() ? "" : fmt::format(" ({}:{})", loop.origin.file, loop.origin.line);
    advice.push_back({fmt::format("The loop {}{} has an unknown trip count, and is counted as {}. Give the real one.",
                                  loop.name, place, loop.assumed_trips),
                      fmt::format("--trips {}=N", loop.name)});
  }
  for (const UnknownCall& call : plan.unknown_calls) {
    advice.push_back(
        {fmt::format("The custom call {} is unknown. Its {:.0f} runs are charged {} in all, for their memory "
                     "traffic alone. Give the time of one.",
                     call.target, call.runs, duration_text(call.seconds)),
         "--cost " + in_single_quotes(call.target + "=TIME")});
  }
  advise_on_memory(plan, flags, advice);
  advise_on_time(plan, flags, advice);
  return advice;
}

}  // namespace stretto::plan
