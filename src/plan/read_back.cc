#include "plan/read_back.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace stretto::plan {
namespace {

using Events = std::vector<const RecordedEvent*>;

constexpr size_t kOperationsListed = 10;
// Anything briefer is within the noise of waking a thread.
constexpr double kNoticeableSeconds = 1e-3;
constexpr double kLongGapShare = 0.2;
constexpr int64_t kSmallReductionBytes = 4 << 20;
constexpr double kSlowReductionRatio = 3;
constexpr int64_t kDocumentedLargerArena = int64_t{24} << 30;

double median_of(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double median_of(const Events& events, double RecordedEvent::* figure) {
  std::vector<double> values;
  for (const RecordedEvent* event : events) values.push_back(event->*figure);
  return median_of(std::move(values));
}

// The time in a run during which any thread is at one of the events.
double seconds_in_a_run(Events events) {
  std::ranges::sort(events, {}, [](const RecordedEvent* event) { return std::pair(event->run, event->start); });
  std::vector<double> runs;
  double reached = 0;
  for (size_t i = 0; i < events.size(); ++i) {
    const double start = events[i]->start, end = start + events[i]->seconds;
    if (i == 0 || events[i]->run != events[i - 1]->run) {
      runs.push_back(0);
      reached = start;
    }
    runs.back() += std::max(0.0, end - std::max(start, reached));
    reached = std::max(reached, end);
  }
  return median_of(std::move(runs));
}

const Operation* operation_named(const Plan& plan, const std::string& name) {
  const auto found = std::ranges::find(plan.operations, name, &Operation::name);
  return found == plan.operations.end() ? nullptr : &*found;
}

// The events that each span one run of a collective across hosts.
std::map<std::string, Events> transfers_in(const Plan& plan, std::span<const RecordedEvent> events) {
  std::map<std::string, Events> transfers;
  for (const RecordedEvent& event : events) {
    const bool is_foreign = !event.module.empty() && event.module != plan.module;
    if (event.is_transport && !event.operation.empty() && !is_foreign) transfers[event.operation].push_back(&event);
  }
  return transfers;
}

[[noreturn]] void fail_without_runs(const Plan& plan, std::span<const RecordedEvent> events) {
  std::set<std::string> modules;
  for (const RecordedEvent& event : events) {
    if (!event.module.empty()) modules.insert(event.module);
  }
  fail(ErrorCode::kNotFound, "the profile has no run of {} on Stretto; it has {}", plan.module,
       modules.empty() ? "no programs" : join(std::vector(modules.begin(), modules.end()), ", "));
}

int64_t power_of_two_from(int64_t bytes) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(bytes, 1, int64_t{1} << 60)));
}

std::optional<Advice> exhausted_arena(std::span<const RecordedEvent> events, const Flags& flags) {
  std::optional<int64_t> arena = flags.arena_bytes;
  int64_t count = 0, largest = 0;
  double seconds = 0;
  for (const RecordedEvent& event : events) {
    if (event.arena_bytes > 0) arena = event.arena_bytes;
    if ((event.name == "MapDmaBuffer" && event.cause != "start-up") || event.name == "Megascale: Memory Copy") {
      ++count;
      seconds += event.seconds;
      largest = std::max(largest, event.bytes);
    }
  }
  if (count == 0) return std::nullopt;
  const int64_t advised = arena ? 4 * power_of_two_from(std::max(*arena, largest)) : kDocumentedLargerArena;
  return Advice{
      fmt::format("The arena ran out: the profile has {} MapDmaBuffer and Megascale: Memory Copy events during "
                  "steps, which took {}. Raise its size, host memory permitting, and restart.",
                  count, duration_text(seconds)),
      flag_text("megascale_grpc_premap_memory_bytes", std::to_string(advised))};
}

std::optional<Advice> long_gap(const std::map<std::string, Events>& transfers, const Flags& flags) {
  std::optional<Advice> advice;
  double longest = kNoticeableSeconds;
  for (const auto& [name, runs] : transfers) {
    const double gap = median_of(runs, &RecordedEvent::send_gap_seconds);
    const double seconds = median_of(runs, &RecordedEvent::seconds);
    if (gap < longest || gap < kLongGapShare * seconds) continue;
    longest = gap;
    const int64_t read = power_of_two_from(std::min(flags.target_dma_bytes, runs[0]->bytes));
    advice = {fmt::format("{} spends {} of its {} before its first send. Smaller reads let it send sooner.", name,
                          duration_text(gap), duration_text(seconds)),
              flag_text("megascale_target_dma_size", std::to_string(ceil_div(read, 8)))};
  }
  return advice;
}

std::optional<Advice> slow_small_reduction(const Plan& plan, const std::map<std::string, Events>& transfers) {
  std::optional<Advice> advice;
  int64_t largest = 0;
  for (const auto& [name, runs] : transfers) {
    const int64_t bytes = runs[0]->bytes;
    if (runs[0]->reducers <= 1 || bytes > kSmallReductionBytes || bytes <= largest) continue;
    const Operation* operation = operation_named(plan, name);
    const double seconds = median_of(runs, &RecordedEvent::seconds);
    if (seconds < kNoticeableSeconds || (operation && seconds < kSlowReductionRatio * operation->seconds)) continue;
    largest = bytes;
    advice = {fmt::format("{} takes {} to reduce only {}, on {} reducers. A higher threshold gives fewer reducers, and "
                          "fewer, larger messages.",
                          name, duration_text(seconds), bytes_text(static_cast<double>(bytes)), runs[0]->reducers),
              flag_text("megascale_sparse_reduction_threshold", std::to_string(power_of_two_from(bytes)))};
  }
  return advice;
}

}  // namespace

std::vector<Measured> compare_with_run(const Plan& plan, std::span<const RecordedEvent> events) {
  Events steps;
  std::map<std::string, Events> by_operation;
  for (const RecordedEvent& event : events) {
    if (event.is_transport || event.module != plan.module) continue;
    (event.operation.empty() ? steps : by_operation[event.operation]).push_back(&event);
  }
  if (steps.empty()) fail_without_runs(plan, events);

  const std::map<std::string, Events> transfers = transfers_in(plan, events);
  std::vector<Measured> parts;
  for (const Operation& operation : plan.operations) {
    const std::string label = fmt::format("{} {}", operation.name, operation.origin.op_name);
    const double predicted = operation.runs * operation.seconds;
    if (const auto runs = transfers.find(operation.name); runs != transfers.end()) {
      parts.push_back({label, predicted, operation.runs * median_of(runs->second, &RecordedEvent::seconds)});
    }
    if (operation.is_collective) by_operation.erase(operation.name);
    if (const auto runs = by_operation.find(operation.name); runs != by_operation.end()) {
      parts.push_back({label, predicted, seconds_in_a_run(runs->second)});
    }
  }
  std::ranges::sort(parts, std::greater(),
                    [](const Measured& part) { return std::max(part.predicted_seconds, part.measured_seconds); });
  parts.resize(std::min(parts.size(), kOperationsListed));

  Events kernels;
  for (const auto& [name, runs] : by_operation) kernels.insert(kernels.end(), runs.begin(), runs.end());
  const double step = median_of(steps, &RecordedEvent::seconds);
  const double compute = seconds_in_a_run(std::move(kernels));
  parts.insert(parts.begin(),
               {{"step", plan.scheduled.step_seconds, step},
                {"compute", plan.scheduled.compute_seconds, compute},
                {"outside kernels", plan.scheduled.exposed_communication_seconds, std::max(0.0, step - compute)}});
  return parts;
}

std::vector<Advice> diagnose_transport(const Plan& plan, std::span<const RecordedEvent> events, const Flags& flags) {
  const std::map<std::string, Events> transfers = transfers_in(plan, events);
  std::vector<Advice> findings;
  for (const std::optional<Advice>& finding :
       {exhausted_arena(events, flags), long_gap(transfers, flags), slow_small_reduction(plan, transfers)}) {
    if (finding) findings.push_back(*finding);
  }
  return findings;
}

}  // namespace stretto::plan
