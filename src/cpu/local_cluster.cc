#include "cpu/local_cluster.h"

#include <fstream>
#include <mutex>

#include <fmt/core.h>

#include "base/text.h"
#include "cost/calibration_store.h"
#include "cost/job_cluster.h"
#include "runtime/memory.h"

namespace stretto {

// The files of shipped/: for an instruction set, a description that `stretto calibrate` made.
std::string_view shipped_calibration(std::string_view name);

namespace cpu {
namespace {

// On x86 the name, family and model; on Arm the implementer and the part.
std::string processor_name() {
  constexpr std::string_view kKeys[] = {"model name", "cpu family", "model", "CPU implementer", "CPU part"};
  std::string parts[std::size(kKeys)];
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const std::vector<std::string_view> sides = split(line, ':');
    const int64_t key = position_of(std::span(kKeys), trim(sides[0]));
    if (key >= 0) parts[key] = sides.back();
  }
  return directory_name(join(parts, " ") + " ");
}

std::string instructions_of(const Machine& machine) {
  constexpr std::string_view kUnits[] = {"", "_bf16", "_amx"};
  return fmt::format("{}{}", name_of(machine.isa), kUnits[static_cast<int>(machine.bf16_unit)]);
}

// Round figures for a server core, for an instruction set that nothing has been measured on.
Cluster nominal_cluster(const Machine& machine) {
  Cluster cluster;
  const double f32_flops = machine.isa == Isa::kNeon ? 40e9 : machine.isa == Isa::kAvx2 ? 85e9 : 120e9;
  const double bf16_speedup = machine.bf16_unit == Bf16Unit::kAmx ? 5 : 1;
  cluster.device = {.vector_bytes = machine.vector_bytes(),
                    .memory_bytes_per_second = 13e9,
                    .gemm_flops = {{"f32", f32_flops}, {"f64", f32_flops / 2}, {"bf16", f32_flops * bf16_speedup}},
                    .gemm_efficiency = 0.9};
  cluster.in_host = {.bytes_per_second = 8e9, .launch_seconds = 5e-6, .barrier_seconds = 10e-6, .core_share = 1};
  cluster.network = {.launch_seconds = 30e-6,
                     .bytes_per_second = 1.25e9,
                     .chunk_seconds = 20e-6,
                     .round_trip_seconds = 60e-6,
                     .core_seconds_per_byte = 0.6e-9};
  return cluster;
}

struct Descriptions {
  std::mutex mutex;
  std::map<std::string, Cluster> shipped;  // by type of machine
};

Descriptions& descriptions() {
  static auto* all = new Descriptions;
  return *all;
}

// A program for one device needs no more than the size of its memory, and so reads no table.
class LazyModel final : public CostModel {
 public:
  LazyModel(int64_t memory_bytes, std::function<std::unique_ptr<CostModel>()> make)
      : memory_bytes_(memory_bytes), make_(std::move(make)) {}

  KernelCost kernel(const Instruction& instruction) const override { return model().kernel(instruction); }
  TransferCost transfer(const Instruction& collective) const override { return model().transfer(collective); }
  int64_t device_memory_bytes() const override { return memory_bytes_; }

 private:
  const CostModel& model() const {
    const std::lock_guard lock(mutex_);
    if (!model_) model_ = make_();
    return *model_;
  }

  int64_t memory_bytes_;
  std::function<std::unique_ptr<CostModel>()> make_;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<CostModel> model_;
};

}  // namespace

std::string machine_type(const Machine& machine) {
  static const std::string processor = processor_name();
  return processor + instructions_of(machine);
}

Cluster uncalibrated_cluster(const Machine& machine) {
  for (const std::string& name : {instructions_of(machine), std::string(name_of(machine.isa))}) {
    const std::string_view text = shipped_calibration(name + ".txtpb");
    if (!text.empty()) return parse_cluster(text, name);
  }
  return nominal_cluster(machine);
}

Cluster local_cluster(const Machine& machine, int64_t devices) {
  Descriptions& all = descriptions();
  const std::lock_guard lock(all.mutex);
  const std::string type = machine_type(machine);
  const std::optional<Cluster> stored = stored_calibration(type);
  if (!stored && !all.shipped.contains(type)) all.shipped.emplace(type, uncalibrated_cluster(machine));
  Cluster cluster = stored ? *stored : all.shipped.at(type);
  if (cluster.gemm_table_cores == 0) cluster.gemm_table_cores = cluster.device.cores;
  cluster.name = "local";
  cluster.device.table_key = type;
  cluster.device.cores = std::max<int64_t>(machine.threads / devices, 1);
  cluster.device.cache_bytes = machine.l2_bytes;
  cluster.device.memory_bytes = memory_stats().capacity / devices;
  cluster.network.bytes_per_second *= static_cast<double>(cluster.devices_per_host) / static_cast<double>(devices);
  cluster.devices_per_host = devices;
  return cluster;
}

std::unique_ptr<CostModel> cost_model_for(const Machine& machine, const Module& module, const Flags& flags,
                                          Probe probe) {
  // A profile's names are those of the finished structure.
  if (probe == Probe::kIgnore && !flags.profile_path.empty()) {
    Flags without_profile = flags;
    without_profile.profile_path = {};
    return cost_model_for(machine, module, without_profile, probe);
  }
  const Distribution& distribution = module.distribution;
  std::optional<Cluster> job = job_cluster_for(distribution);
  if (job && probe == Probe::kIgnore) job->probed_network.reset();
  const int64_t devices = devices_on_busiest_host(distribution);
  const auto make = [=, program = facts_of(module)] {
    return make_cost_model(job ? *job : local_cluster(machine, devices), distribution, flags, program);
  };
  // A flag's bad value or file is reported whether or not a price is ever asked for.
  const bool has_cost_flags = !flags.matmul_table_path.empty() || !flags.collective_table_path.empty() ||
                              !flags.profile_path.empty() ||
                              std::ranges::any_of(flags.estimator_options, [](auto& it) { return it.second != "-1"; });
  if (job || has_cost_flags) return make();
  const int64_t memory = flags.memory_limit_bytes > 0 ? flags.memory_limit_bytes : memory_stats().capacity / devices;
  return std::make_unique<LazyModel>(memory, make);
}

}  // namespace cpu
}  // namespace stretto
