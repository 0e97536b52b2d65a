#include <cmath>

#include "base/error.h"
#include "base/files.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "base/text_proto.h"
#include "cost/calibration_store.h"
#include "cost/unified_model.h"

namespace stretto {
namespace {

constexpr std::string_view kFlag = "xla_gpu_analytical_latency_estimator_options";

struct Option {
  std::string_view key;
  bool is_whole;
  void (*set)(double value, Cluster& cluster, Network& network);
};

constexpr Option kOptions[] = {
    {"nccl_op_launch_us", false, [](double us, Cluster&, Network& network) { network.launch_seconds = us * 1e-6; }},
    {"nic_speed_gbps", false, [](double rate, Cluster&, Network& network) { network.bytes_per_second = rate * 1e9; }},
    {"chunk_prep_us", false, [](double us, Cluster&, Network& network) { network.chunk_seconds = us * 1e-6; }},
    {"rtt_us", false, [](double us, Cluster&, Network& network) { network.round_trip_seconds = us * 1e-6; }},
    {"chunk_size_bytes", true, [](double bytes, Cluster&, Network& network) { network.chunk_bytes = bytes; }},
    {"gpus_per_node", true,
     [](double count, Cluster& cluster, Network&) { cluster.partition_size = cluster.devices_per_host = count; }},
    // It sorts after the key before, which it overrides.
    {"partition_size", true, [](double count, Cluster& cluster, Network&) { cluster.partition_size = count; }},
};

void apply_option(std::string_view key, std::string_view text, Cluster& cluster) {
  if (text == "-1") return;  // how jaxlib says "unset"
  if (key == "interpolation") {
    cluster.interpolation = interpolation_named(text);
    return;
  }
  const Option* option = std::ranges::find(kOptions, key, &Option::key);
  if (option == std::end(kOptions)) {
    std::vector<std::string_view> keys = {"interpolation"};
    for (const Option& known : kOptions) keys.push_back(known.key);
    fail(ErrorCode::kInvalidArgument, "--{} has no key '{}'; did you mean {}?", kFlag, key, nearest_word(key, keys));
  }
  const double value = parse_number<double>(text).value_or(NAN);
  if (std::isnan(value) || value < 1e-9 || value > 1e12 ||
      (option->is_whole && value != static_cast<double>(static_cast<int64_t>(value)))) {
    fail(ErrorCode::kInvalidArgument, "--{}: {} must be a positive {}number, up to 1e12, not '{}'", kFlag, key,
         option->is_whole ? "whole " : "", text);
  }
  option->set(value, cluster, cluster.network);
  if (cluster.probed_network) option->set(value, cluster, *cluster.probed_network);
}

}  // namespace

Cluster with_flags(Cluster cluster, const Flags& flags) {
  const auto parse = [](const std::string& path) { return parse_text_proto(read_file(path), path); };
  if (!flags.matmul_table_path.empty()) use_gemm_table(parse(flags.matmul_table_path), cluster);
  if (!flags.collective_table_path.empty()) use_collective_table(parse(flags.collective_table_path), cluster);
  for (const auto& [key, value] : flags.estimator_options) apply_option(trim(key), trim(value), cluster);
  if (flags.memory_limit_bytes > 0) cluster.device.memory_bytes = flags.memory_limit_bytes;
  if (!flags.unified_cost_model) {
    cluster.gemms = {};
    cluster.collectives = {};
    cluster.device.gemm_efficiency = 1;
    cluster.in_host.launch_seconds = cluster.in_host.barrier_seconds = 0;
    const Network& network = cluster.probed_network ? *cluster.probed_network : cluster.network;
    cluster.network = {0, network.bytes_per_second, 0, 0};
    cluster.probed_network.reset();
  }
  return cluster;
}

}  // namespace stretto
