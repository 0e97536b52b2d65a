// Cores, clocks, memory and caches are those of XLA's device descriptions. The network's constants are its S-curve's.
#include "cost/cluster.h"

namespace stretto {
namespace {

struct Gpu {
  std::string_view name, table_key;
  int64_t cores;
  double gigahertz;
  int64_t memory_bytes, cache_bytes;
  double memory_bytes_per_second;
  double bf16_flops, f64_flops;  // dense, on the tensor cores
  double link_bytes_per_second;  // NVLink, each way
  int64_t devices_per_host, partition_size;
};

constexpr Gpu kGpus[] = {
    {"h100", "sm_90", 132, 1.98, 84942979072, 52428800, 3352.32e9, 989e12, 67e12, 450e9, 8, 0},
    {"h200", "sm_90", 132, 1.98, 151397597184, 52428800, 4800e9, 989e12, 67e12, 450e9, 8, 0},
    {"b200", "sm_100_B200", 148, 1.965, 191514411008, 132644864, 7672.32e9, 2250e12, 37e12, 900e9, 8, 0},
    {"gb200", "sm_100_GB200", 152, 2.062, 197897748480, 135528448, 7928.064e9, 2400e12, 40e12, 900e9, 4, 72},
    {"gb300", "sm_103", 152, 2.07, 297021079552, 135528448, 7928.064e9, 2400e12, 1.3e12, 900e9, 4, 72},
};

// The shares of the peaks at which XLA's tables for the H100 and the B200 level off, roughly.
constexpr double kGemmEfficiency = 0.75;
constexpr double kLinkEfficiency = 0.75;
constexpr int64_t kLanesPerCore = 128;

Cluster cluster_of(const Gpu& gpu) {
  Cluster cluster{.name = std::string(gpu.name)};
  cluster.device = {.table_key = std::string(gpu.table_key),
                    .is_gpu = true,
                    .cores = gpu.cores,
                    .memory_bytes = gpu.memory_bytes,
                    .cache_bytes = gpu.cache_bytes,
                    .vector_bytes = 4 * kLanesPerCore,
                    .operations_per_second = 2e9 * gpu.gigahertz,
                    .memory_bytes_per_second = gpu.memory_bytes_per_second,
                    .gemm_efficiency = kGemmEfficiency};
  const double bf16 = gpu.bf16_flops / static_cast<double>(gpu.cores);
  cluster.device.gemm_flops = {{"f64", gpu.f64_flops / static_cast<double>(gpu.cores)},
                               {"f32", bf16 / 2},  // as TF32, which is JAX's default precision
                               {"bf16", bf16},
                               {"f16", bf16},
                               {"f8e4m3fn", 2 * bf16},
                               {"f8e5m2", 2 * bf16},
                               {"s8", 2 * bf16}};
  cluster.devices_per_host = gpu.devices_per_host;
  cluster.partition_size = gpu.partition_size;
  const bool is_b200 = gpu.name == "b200";
  cluster.in_host = {kLinkEfficiency * gpu.link_bytes_per_second, 1e-6, is_b200 ? 1e-6 : 1.5e-6};
  if (gpu.name == "h100") cluster.network.bytes_per_second = 25.002e9;
  if (is_b200) cluster.network = {.chunk_seconds = 2.0025e-6, .round_trip_seconds = 21.0015e-6};
  return cluster;
}

}  // namespace

std::vector<std::string_view> built_in_cluster_names() {
  std::vector<std::string_view> names;
  for (const Gpu& gpu : kGpus) names.push_back(gpu.name);
  return names;
}

std::optional<Cluster> built_in_cluster(std::string_view name) {
  const Gpu* gpu = std::ranges::find(kGpus, name, &Gpu::name);
  return gpu == std::end(kGpus) ? std::nullopt : std::optional(cluster_of(*gpu));
}

}  // namespace stretto
