#include "plan/setting.h"

#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "compiler/target_machine.h"
#include "cost/calibration_store.h"
#include "cpu/local_cluster.h"
#include "plan/quantities.h"

namespace stretto::plan {
namespace {

struct Change {
  std::string_view cluster, network, memory;
};

Change parse_change(std::string_view text) {
  Change change;
  if (text.empty()) return change;
  for (const std::string_view part : split(text, ',')) {
    const size_t equals = part.find('=');
    const std::string_view key = trim(part.substr(0, equals));
    std::string_view* value = key == "network"                   ? &change.network
                              : key == "memory"                  ? &change.memory
                              : key == "gpu" || key == "cluster" ? &change.cluster
                                                                 : nullptr;
    if (value != nullptr && equals != std::string_view::npos) *value = trim(part.substr(equals + 1));
    if (value == nullptr || value->empty()) {
      fail(ErrorCode::kInvalidArgument, "--what-if takes network=SPEED, gpu=CLUSTER and memory=SIZE, not '{}'", part);
    }
  }
  return change;
}

std::optional<Cluster> stored_cluster(const std::string& name) {
  if (name == "local") return std::nullopt;
  for (const std::string_view known : built_in_cluster_names()) {
    if (to_upper(known) == to_upper(name)) return built_in_cluster(known);
  }
  try {
    return is_directory(name) ? read_cluster_directory(name).value() : parse_cluster(read_file(name), name);
  } catch (const std::bad_optional_access&) {
    fail(ErrorCode::kNotFound, "the directory '{}' holds no cluster.txtpb", name);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotFound) throw;
    const std::vector<std::string_view> names = joined(built_in_cluster_names(), {"local"});
    fail(ErrorCode::kNotFound, "unknown cluster '{}': it is not a file, nor one of {}", name,
         join(std::vector<std::string>(names.begin(), names.end()), ", "));
  }
}

int64_t recorded_hosts(const Distribution& distribution) {
  return distribution.hosts->empty() ? 1 : std::ranges::max(*distribution.hosts) + 1;
}

// A host of CPUs has as many devices as it is told to.
int64_t cpu_devices_per_host(int64_t devices, int64_t hosts) {
  if (devices % hosts != 0) {
    fail(ErrorCode::kInvalidArgument,
         "--hosts {} does not fit the module: its replica groups span {} devices, which {} hosts cannot share evenly",
         hosts, devices, hosts);
  }
  return devices / hosts;
}

// Within a rack, it does not matter how the devices are split among hosts.
int64_t gpu_hosts(const Cluster& cluster, int64_t devices, int64_t given) {
  const int64_t needed = ceil_div(devices, cluster.devices_per_host);
  const bool is_rack = cluster.partition_size > cluster.devices_per_host;
  if (given == 0 || given == needed) return needed;
  if (is_rack && devices % given == 0 && devices / given <= cluster.partition_size) return given;
  fail(ErrorCode::kInvalidArgument,
       "--hosts {} does not fit the module: its replica groups span {} devices, which on {} is {} {} of {}. Give "
       "--hosts "
       "{}, or another size of host with --xla_gpu_analytical_latency_estimator_options=gpus_per_node=N",
       given, devices, cluster.name, needed, needed == 1 ? "host" : "hosts", cluster.devices_per_host, needed);
}

// A job that is larger than a rack takes an equal part of each.
int64_t island_size(const Cluster& cluster, int64_t devices) {
  if (cluster.partition_size == 0) return cluster.devices_per_host;
  for (int64_t size = std::min(cluster.partition_size, devices); size > cluster.devices_per_host; --size) {
    if (devices % size == 0) return size;
  }
  return std::min(cluster.partition_size, cluster.devices_per_host);
}

}  // namespace

Setting make_setting(const Request& request, const Distribution& distribution, std::string_view change_text) {
  const Change change = parse_change(change_text);
  const int64_t devices = distribution.device_count;
  Setting setting{.flags = request.flags};
  Flags& flags = setting.flags;
  Cluster& cluster = setting.cluster;

  std::optional<Cluster> stored =
      stored_cluster(change.cluster.empty() ? request.cluster : std::string(change.cluster));
  if (!stored || !stored->device.is_gpu) {
    setting.hosts = request.hosts > 0 ? request.hosts : recorded_hosts(distribution);
    const int64_t per_host = cpu_devices_per_host(devices, setting.hosts);
    setting.machine = target_machine(flags);
    if (!stored) stored = cpu::local_cluster(*setting.machine, per_host);
    stored->devices_per_host = per_host;
  }
  if (!request.tables.empty()) read_tables(request.tables, *stored);
  cluster = with_flags(std::move(*stored), flags);
  if (cluster.device.is_gpu) setting.hosts = gpu_hosts(cluster, devices, change.cluster.empty() ? request.hosts : 0);

  for (const std::string& cost : request.costs) {
    const size_t equals = cost.rfind('=');
    if (equals == std::string::npos) fail(ErrorCode::kInvalidArgument, "--cost takes TARGET=TIME, not '{}'", cost);
    cluster.custom_call_seconds[cost.substr(0, equals)] = parse_seconds(cost.substr(equals + 1), "--cost");
  }
  if (cluster.probed_network) cluster.network = *std::exchange(cluster.probed_network, std::nullopt);
  double& rate = cluster.network.bytes_per_second;
  if (!change.network.empty()) rate = parse_rate(change.network, rate, "--what-if network");
  if (!change.memory.empty())
    cluster.device.memory_bytes = flags.memory_limit_bytes = parse_bytes(change.memory, "--what-if memory");

  cluster.partition_size = island_size(cluster, devices);
  setting.islands = count_to(devices);
  for (int64_t& island : setting.islands) island /= cluster.partition_size;
  if (setting.machine && recorded_hosts(distribution) == setting.hosts && setting.hosts > 1 &&
      cluster.partition_size * setting.hosts == devices) {
    setting.islands = *distribution.hosts;
    cluster.partition_size = 0;
  }
  flags.matmul_table_path = flags.collective_table_path = {};
  // The passes trust a speed that is given, and hedge against any other.
  std::erase_if(flags.estimator_options, [](const auto& option) { return option.first != "nic_speed_gbps"; });
  if (!change.network.empty()) flags.estimator_options["nic_speed_gbps"] = fmt::format("{}", rate * 1e-9);
  return setting;
}

}  // namespace stretto::plan
