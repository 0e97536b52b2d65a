#include "cost/kernel_prices.h"

#include "ir/instruction_kinds.h"
#include "ir/operation_counts.h"

namespace stretto {
namespace {

// The share of a large GEMM's rate that a fused attention kernel is assumed to reach.
constexpr double kAttentionEfficiency = 0.7;
// What calling a routine of the CPU's library costs.
constexpr double kRoutineSeconds = 0.1e-6;
// What each further core adds to a kernel other than a GEMM, whose arrays then move between the cores' caches.
constexpr double kFurtherCoreShare = 0.7;
constexpr int64_t kStreamedRows = 4;

bool is_free(const Instruction& instruction) {
  using enum Opcode;
  constexpr Opcode kFree[] = {kAfterAll,  kConstant,    kGetTupleElement, kOptimizationBarrier,
                              kParameter, kPartitionId, kSharding};
  return contains(std::span(kFree), instruction.opcode);
}

// What is left of a fusion once its views are taken away, if that is a GEMM.
std::optional<GemmWork> gemm_in(const Instruction& instruction) {
  if (!instruction.is(Opcode::kFusion)) return gemm_work(instruction);
  if (!is_routine_fusion(instruction)) return std::nullopt;
  for (const auto& inner : instruction.body().instructions()) {
    if (std::optional<GemmWork> work = gemm_work(*inner)) return work;
  }
  return std::nullopt;
}

}  // namespace

double peak_flops(const DeviceRates& device, ElementType type) {
  auto found = device.gemm_flops.find(std::string(name_of(part_type(type))));
  if (found == device.gemm_flops.end()) found = device.gemm_flops.find("f32");
  const double of_one_core = found != device.gemm_flops.end() ? found->second : device.operations_per_second;
  return of_one_core * static_cast<double>(device.cores) / (is_complex(type) ? 4 : 1);
}

KernelPrices::KernelPrices(const Cluster& cluster, int64_t standing_bytes)
    : cluster_(cluster), residence_(cluster.device, standing_bytes) {
  std::map<std::string, std::vector<Interpolator::Sample>> samples;
  for (const auto& [size, types, flops_per_second] : *cluster.gemms)
    samples[types].push_back({{1.0 * size.b, 1.0 * size.m, 1.0 * size.n, 1.0 * size.k}, flops_per_second / 2});
  for (auto& [types, rows] : samples) tables_[types] = Interpolator(std::move(rows), 4);
}

double KernelPrices::on_cores(double one_core_seconds, double cores) const {
  const bool is_launched = cluster_.device.is_gpu || (cores > 1 && one_core_seconds >= kLeastThreadedSeconds);
  return is_launched ? one_core_seconds / cores + cluster_.device.launch_seconds : one_core_seconds;
}

double KernelPrices::seconds(const KernelDemand& demand) const {
  if (demand.operations + demand.memory_bytes == 0) return 0;
  const DeviceRates& device = cluster_.device;
  const auto cores = static_cast<double>(device.cores);
  const double sharers = device.is_gpu ? cores : 1;
  return on_cores(kernel_seconds(demand, {device.operations_per_second, device.memory_bytes_per_second / sharers}),
                  device.is_gpu ? cores : 1 + kFurtherCoreShare * (cores - 1));
}

// A CPU packs the operands and then multiplies them, unless one is hardly more than a vector. A GPU streams them in.
double KernelPrices::analytical_seconds(const GemmWork& work, std::optional<double> memory_bytes, int64_t cores) const {
  const DeviceRates& device = cluster_.device;
  const auto [b, m, n, k] = work.size;
  const double of_one_core = peak_flops(device, work.lhs) / static_cast<double>(device.cores) * device.gemm_efficiency;
  const double arithmetic = work.size.flops() / of_one_core;
  const auto traffic = [&](int64_t rows, int64_t columns, ElementType type) {
    const double bytes = 1.0 * b * rows * columns * byte_width(type);
    return bytes * residence_.weight(bytes, false);
  };
  const double memory =
      memory_bytes.value_or(traffic(m, k, work.lhs) + traffic(k, n, work.rhs) + traffic(m, n, work.result)) /
      device.memory_bytes_per_second;
  if (device.is_gpu) return on_cores(std::max(arithmetic, memory * static_cast<double>(cores)), cores);
  if (std::min(m, n) <= kStreamedRows) return kRoutineSeconds + on_cores(std::max(arithmetic, memory), cores);
  const int64_t lanes = std::max<int64_t>(device.vector_bytes / std::max(byte_width(work.result), 4), 1);
  return kRoutineSeconds + on_cores(arithmetic * static_cast<double>(round_up(n, lanes)) / n + memory, cores);
}

// The table gives the time of the nearest work that it covers, and the analytical model the ratio of the two.
KernelCost KernelPrices::by_table(const GemmWork& work, std::optional<double> memory_bytes) const {
  const DeviceRates& device = cluster_.device;
  const double analytical = analytical_seconds(work, memory_bytes, device.cores);
  GemmWork covered = work;
  auto table = tables_.end();
  for (ElementType operand : {work.lhs, bit_width(work.lhs) <= 16 ? ElementType::kBF16 : ElementType::kF32}) {
    for (ElementType result : {work.result, ElementType::kBF16, ElementType::kF32}) {
      if (table != tables_.end()) continue;
      covered = {work.size, operand, operand == work.lhs ? work.rhs : operand, result};
      table = tables_.find(gemm_types(covered.lhs, covered.rhs, covered.result));
    }
  }
  if (table == tables_.end()) return {analytical, 0, PriceSource::kSpecification};

  const Interpolator& rows = table->second;
  Interpolator::Point point{};
  int axis = 0;
  for (int64_t* size : {&covered.size.b, &covered.size.m, &covered.size.n, &covered.size.k}) {
    *size = std::max(*size, static_cast<int64_t>(std::min(rows.least()[axis], 1e18)));
    point[axis] = static_cast<double>(*size);
    ++axis;
  }
  const int64_t table_cores = cluster_.gemm_table_cores > 0 ? cluster_.gemm_table_cores : device.cores;
  double seconds =
      rows.seconds(point, cluster_.interpolation) * analytical / analytical_seconds(covered, std::nullopt, table_cores);
  if (device.is_gpu) {
    // A small GEMM leaves most of a GPU idle, and so takes as long as the smallest that was measured.
    const double floor = work.size == covered.size ? 0 : rows.seconds(rows.least(), cluster_.interpolation);
    seconds = std::max({seconds, floor, work.size.flops() / peak_flops(device, work.lhs)});
  }
  return {seconds, 0, PriceSource::kTable};
}

KernelCost KernelPrices::price(const GemmWork& work, std::optional<double> memory_bytes) const {
  const DeviceRates& device = cluster_.device;
  const double flops = work.count * work.size.flops();
  if (flops == 0) return {};
  if (work.is_attention) {
    const double rate = peak_flops(device, work.lhs) * device.gemm_efficiency * kAttentionEfficiency;
    return {device.launch_seconds + flops / rate, flops, PriceSource::kSpecification};
  }
  const KernelCost one = by_table(work, memory_bytes);
  return {work.count * one.seconds, flops, one.source};
}

KernelCost KernelPrices::price(const Instruction& instruction) const {
  if (is_free(instruction)) return {};
  const std::optional<GemmWork> gemm = gemm_in(instruction);
  const KernelDemand demand = demand_of(instruction, cluster_.device, residence_);
  const bool is_gpu = cluster_.device.is_gpu;
  KernelCost cost = gemm ? price(*gemm, is_gpu ? std::nullopt : std::optional(demand.memory_bytes))
                         : KernelCost{seconds(demand), count_operations(instruction).flops};
  if (!gemm && !is_gpu && is_routine_fusion(instruction)) cost.seconds += kRoutineSeconds;
  if (const auto* call = std::get_if<CustomCall>(&instruction.attributes)) {
    const auto given = cluster_.custom_call_seconds.find(call->target);
    if (given != cluster_.custom_call_seconds.end()) return {given->second, cost.flops, PriceSource::kUser};
    // It must at least be called, read its operands and write its results.
    if (!gemm) return {std::max(cost.seconds, cluster_.device.launch_seconds), 0, PriceSource::kUnknown};
  }
  return cost;
}

}  // namespace stretto
