#include "cost/unified_model.h"

#include <cmath>

#include "cost/kernel_prices.h"
#include "cost/profile.h"
#include "cost/transfer_prices.h"

namespace stretto {
namespace {

// Some thirty years. Sums of any number of such prices stay finite.
constexpr double kLongestSeconds = 1e9;

double sane(double seconds) { return seconds >= 0 ? std::min(seconds, kLongestSeconds) : 0; }

Dims islands_of(const Cluster& cluster, const Distribution& distribution) {
  int64_t size = cluster.partition_size;
  if (size == 0 && distribution.hosts->empty() && cluster.device.is_gpu) size = cluster.devices_per_host;
  if (size == 0) return *distribution.hosts;
  Dims islands = count_to(distribution.device_count);
  for (int64_t& island : islands) island /= size;
  return islands;
}

class UnifiedModel final : public CostModel {
 public:
  UnifiedModel(const Cluster& cluster, const Distribution& distribution, int64_t standing_bytes, Profile profile,
               bool has_s_curve)
      : kernels_(cluster, standing_bytes),
        transfers_(cluster, islands_of(cluster, distribution)),
        profile_(std::move(profile)),
        memory_bytes_(cluster.device.memory_bytes > 0 ? cluster.device.memory_bytes : int64_t{1} << 55),
        has_s_curve_(has_s_curve) {}

  KernelCost kernel(const Instruction& instruction) const override {
    KernelCost cost = kernels_.price(instruction);
    const std::optional<double> recorded = cost.seconds > 0 ? profile_.seconds(instruction) : std::nullopt;
    if (recorded) cost = {*recorded, cost.flops, PriceSource::kProfile};
    cost.seconds = sane(cost.seconds);
    return cost;
  }

  // A recorded time is split between latency, wire and cores as the model's is.
  TransferCost transfer(const Instruction& collective) const override {
    TransferCost cost = transfers_.price(collective);
    if (!has_s_curve_) cost.source = PriceSource::kSpecification;
    if (const std::optional<double> recorded = profile_.seconds(collective)) {
      const double scale = cost.seconds() > 0 ? *recorded / cost.seconds() : 0;
      const double wire = scale * cost.wire_seconds;
      cost = {cost.link, *recorded - wire, wire, std::min(cost.core_seconds, *recorded), PriceSource::kProfile};
    }
    return {cost.link, sane(cost.latency_seconds), sane(cost.wire_seconds), sane(cost.core_seconds), cost.source};
  }

  int64_t device_memory_bytes() const override { return memory_bytes_; }

 private:
  KernelPrices kernels_;
  TransferPrices transfers_;
  Profile profile_;
  int64_t memory_bytes_;
  bool has_s_curve_;
};

}  // namespace

std::string_view name_of(PriceSource source) {
  constexpr std::string_view kNames[] = {"profile",    "table",      "S-curve", "fusion model",
                                         "peak rates", "given cost", "unknown"};
  return kNames[static_cast<int>(source)];
}

ProgramFacts facts_of(const Module& module) {
  double bytes = 0;
  for (const auto& instruction : module.entry->instructions()) {
    if (instruction->is(Opcode::kParameter) || instruction->is(Opcode::kConstant))
      bytes += static_cast<double>(instruction->shape.bytes());
  }
  for (const Instruction* result : module.entry->results) bytes += static_cast<double>(result->shape.bytes());
  return {module.name, static_cast<int64_t>(std::min(bytes, 1e18))};
}

std::unique_ptr<CostModel> make_cost_model(const Cluster& cluster, const Distribution& distribution, const Flags& flags,
                                           const ProgramFacts& program) {
  return std::make_unique<UnifiedModel>(
      with_flags(cluster, flags), distribution, program.standing_bytes,
      flags.profile_path.empty() ? Profile() : Profile(flags.profile_path, program.name), flags.unified_cost_model);
}

}  // namespace stretto
