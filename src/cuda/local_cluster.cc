#include "cuda/local_cluster.h"

#include <fmt/core.h>

#include "cost/calibration_store.h"
#include "cost/job_cluster.h"

namespace stretto::cuda {
namespace {

// Of one multiprocessor in one cycle, counting a multiply-add as two.
struct Rates {
  int first_architecture;
  double tensor_flops;  // on 16-bit floats. Hopper's and later ones' are what mma.sync can reach, and not the peak.
  double f32_flops, f64_flops;
  double link_bytes_per_second;  // each way: NVLink on the GPUs of data centres, and otherwise PCIe 4
};

constexpr Rates kRates[] = {
    {80, 2048, 128, 64, 300e9},   {86, 1024, 256, 4, 25e9},  {90, 2560, 256, 128, 450e9},
    {100, 2560, 256, 128, 900e9}, {110, 1024, 256, 4, 25e9},
};

constexpr double kEfficiency = 0.75;

const Rates& rates_of(int architecture) {
  const Rates* rates = kRates;
  while (rates + 1 != std::end(kRates) && rates[1].first_architecture <= architecture) ++rates;
  return *rates;
}

// XLA's tables tell the two kinds of sm_100 apart.
std::string table_key(const GpuDescription& gpu) {
  const char* kind = gpu.architecture != 100 ? "" : gpu.name.find("GB200") != std::string::npos ? "_GB200" : "_B200";
  return fmt::format("sm_{}{}", gpu.architecture, kind);
}

Cluster with_devices(Cluster cluster, const GpuDescription& gpu, int64_t devices) {
  cluster.name = "local";
  cluster.device.memory_bytes = gpu.memory_bytes;
  cluster.devices_per_host = devices;
  return cluster;
}

}  // namespace

std::string gpu_type(const GpuDescription& gpu) {
  return directory_name(fmt::format("{} sm {} x{}", gpu.name, gpu.architecture, gpu.multiprocessors));
}

Cluster uncalibrated_cluster(const GpuDescription& gpu) {
  const Rates& rates = rates_of(gpu.architecture);
  // A description from ahead of time, or from a driver that does not say, has the figures of an A100.
  const double hertz = gpu.clock_hertz > 0 ? gpu.clock_hertz : 1.41e9;
  const double memory_rate = gpu.memory_bytes_per_second > 0 ? gpu.memory_bytes_per_second : 2e12;
  Cluster cluster;
  cluster.device = {.table_key = table_key(gpu),
                    .is_gpu = true,
                    .cores = std::max(gpu.multiprocessors, 1),
                    .cache_bytes = gpu.l2_bytes,
                    .vector_bytes = static_cast<int64_t>(2 * rates.f32_flops),
                    .operations_per_second = hertz,
                    .memory_bytes_per_second = memory_rate,
                    .launch_seconds = 3e-6,
                    .gemm_flops = {{"f64", hertz * rates.f64_flops},
                                   {"f32", hertz * rates.f32_flops},
                                   {"bf16", hertz * rates.tensor_flops},
                                   {"f16", hertz * rates.tensor_flops},
                                   {"s8", 2 * hertz * rates.tensor_flops}},
                    .gemm_efficiency = kEfficiency};
  cluster.in_host = {kEfficiency * rates.link_bytes_per_second, 5e-6, 1.5e-6};
  return with_devices(std::move(cluster), gpu, 1);
}

Cluster local_cluster(const GpuDescription& gpu, int64_t devices) {
  return with_devices(stored_calibration(gpu_type(gpu)).value_or(uncalibrated_cluster(gpu)), gpu, devices);
}

std::unique_ptr<CostModel> cost_model_for(const GpuDescription& gpu, const Module& module, const Flags& flags) {
  const int64_t devices = devices_on_busiest_host(module.distribution);
  const std::optional<Cluster> job = job_cluster_for(module.distribution);
  const Cluster cluster = job && job->device.is_gpu ? *job : local_cluster(gpu, devices);
  return make_cost_model(cluster, module.distribution, flags, facts_of(module));
}

}  // namespace stretto::cuda
