#include "plan/summary.h"

#include <unordered_map>

#include "cost/kernel_prices.h"
#include "cost/transfer_prices.h"
#include "passes/fuse_routines.h"

namespace stretto::plan {
namespace {

// A fusion is known by its routine, or else by what it computes last.
const Instruction& main_operation(const Instruction& instruction) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): instructions live in their computation
  if (!instruction.is(Opcode::kFusion) || instruction.body().results.empty()) return instruction;
  if (instruction.get<Fusion>().kind == Fusion::Kind::kRoutine) return routine_operation(instruction.body());
  const Instruction& root = *instruction.body().results[0];
  return root.is(Opcode::kGetTupleElement) ? *root.operands[0] : root;
}

class Summariser {
 public:
  Plan run(const Forecast& forecast, const DeviceRates& device) {
    double seconds_at_peak = 0;
    for (const auto& [instruction, cost, runs] : forecast.kernels) {
      record(*instruction, runs, cost.seconds, cost.source).flops = cost.flops;
      plan_.flops += runs * cost.flops;
      if (const std::optional<GemmWork> gemm = gemm_work(main_operation(*instruction))) {
        const double flops = runs * gemm->count * gemm->size.flops();
        plan_.gemm_flops += flops;
        seconds_at_peak += flops / peak_flops(device, gemm->lhs);
      }
      if (cost.source == PriceSource::kUnknown) {
        UnknownCall& call = entry(plan_.unknown_calls, &UnknownCall::target, instruction->get<CustomCall>().target);
        call.runs += runs;
        call.seconds += runs * cost.seconds;
      }
    }
    for (const CollectiveTime& time : forecast.scheduled.collectives) {
      Operation& operation = record(*time.instruction, time.runs, time.cost.seconds(), time.cost.source);
      operation.is_collective = true;
      operation.link = time.cost.link;
      operation.transfer_bytes = transfer_bytes(*time.instruction);
      operation.group_size = time.instruction->get<Collective>().group_size();
    }
    plan_.scheduled = step_of(forecast.scheduled);
    plan_.unscheduled = step_of(forecast.unscheduled);
    plan_.capacity_bytes = forecast.capacity_bytes;
    if (plan_.scheduled.step_seconds > 0) plan_.flop_utilisation = seconds_at_peak / plan_.scheduled.step_seconds;
    std::ranges::sort(plan_.sources, std::greater(), &SourceShare::seconds);
    return std::move(plan_);
  }

 private:
  template <typename Entry, typename Key>
  static Entry& entry(std::vector<Entry>& entries, Key Entry::* member, const Key& key) {
    const auto found = std::ranges::find(entries, key, member);
    return found != entries.end() ? *found : entries.emplace_back(Entry{key});
  }

  int number_of(const Instruction* instruction) {
    const auto [position, is_new] = numbers_.try_emplace(instruction, plan_.operations.size());
    if (!is_new) return position->second;
    Operation& operation = plan_.operations.emplace_back(Operation{"copy", "copy"});
    if (instruction == nullptr) return position->second;
    const Instruction& main = main_operation(*instruction);
    operation = {instruction->name, std::string(name_of(main.opcode)), to_string(instruction->shape)};
    if (main.is(Opcode::kCustomCall)) operation.opcode = main.get<CustomCall>().target;
    if (const auto& origin = instruction->origin ? instruction->origin : main.origin) operation.origin = *origin;
    return position->second;
  }

  Operation& record(const Instruction& instruction, double runs, double seconds, PriceSource source) {
    const int number = number_of(&instruction);
    Operation& operation = plan_.operations[number];
    operation.runs = runs;
    operation.seconds = seconds;
    operation.source = source;
    if (runs * seconds > 0) entry(plan_.sources, &SourceShare::source, source).seconds += runs * seconds;
    return operation;
  }

  Step step_of(const Estimate& estimate) {
    Step step{estimate.step_seconds,          estimate.compute_seconds,
              estimate.communication_seconds, estimate.exposed_seconds,
              estimate.busiest_link_seconds,  estimate.critical_path_seconds,
              estimate.lower_bound_seconds,   estimate.peak_bytes};
    for (const CollectiveTime& time : estimate.collectives) {
      step.collectives.push_back(
          {number_of(time.instruction), time.asynchronous, time.in_flight_seconds, time.exposed_seconds});
    }
    std::ranges::sort(step.collectives, std::greater(), &Exposure::exposed_seconds);
    for (const LiveBuffer& buffer : estimate.live_at_peak)
      step.live_at_peak.push_back({number_of(buffer.instruction), buffer.bytes});
    for (const Span& span : estimate.timeline)
      step.timeline.push_back(
          {number_of(span.instruction), span.kind, span.start, span.end, span.depth, span.critical});
    step.memory = estimate.memory;
    return step;
  }

  Plan plan_;
  std::unordered_map<const Instruction*, int> numbers_;
};

}  // namespace

Plan summarise(const Forecast& forecast, const DeviceRates& device) { return Summariser().run(forecast, device); }

}  // namespace stretto::plan
