// What the cost model knows of a machine or a cluster: plain values, which can be stored and sent as text.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "cost/tables.h"
#include "ir/sharding.h"

namespace stretto {

struct DeviceRates {
  std::string table_key;  // its name in tables, as in sm_90
  bool is_gpu = false;
  int64_t cores = 1;
  int64_t memory_bytes = 0;
  int64_t cache_bytes = 0;             // of one core on a CPU, and of the device on a GPU
  int64_t vector_bytes = 32;           // what one operation works on
  double operations_per_second = 5e9;  // of one core, on whole vectors
  double memory_bytes_per_second = 0;  // of one core on a CPU, and of the device on a GPU
  double launch_seconds = 1e-6;
  // A CPU's caches: one core's rate from its own, and the size of the one that cores share and a core's rate from that.
  double cache_bytes_per_second = 110e9;
  int64_t shared_cache_bytes = 32 << 20;
  double shared_cache_bytes_per_second = 55e9;
  // Of one core, by the operands' type in HLO's spelling. A type that is missing takes the rate of f32.
  std::map<std::string, double> gemm_flops;
  double gemm_efficiency = 1;  // the share of those peaks that a large GEMM reaches, for when no table says

  bool operator==(const DeviceRates&) const = default;
};

// Between the devices of one host. It prices what the table does not.
struct InHostLink {
  double bytes_per_second = 0;  // into one device
  double launch_seconds = 0;
  double barrier_seconds = 0;
  double core_share = 0;  // the part of a transfer's time that is taken from the device's kernels

  bool operator==(const InHostLink&) const = default;
};

// The constants of the S-curve.
struct Network {
  double launch_seconds = 45e-6;
  double bytes_per_second = 50.004e9;  // of one device, each way: its share, if several use one interface
  double chunk_seconds = 6.003e-6;
  double round_trip_seconds = 31.0005e-6;
  int64_t chunk_bytes = 4 << 20;
  double core_seconds_per_byte = 0;  // one core's time to send a byte and receive another

  bool operator==(const Network&) const = default;
};

struct Cluster {
  std::string name;
  DeviceRates device;
  int64_t devices_per_host = 1;
  int64_t partition_size = 0;  // if the in-host link joins several hosts, as in a rack: the devices that it reaches
  InHostLink in_host;
  Network network;
  // What a job measured at start-up. It takes the place of `network`, but never in what decides a program's structure.
  std::optional<Network> probed_network;

  Shared<GemmTable> gemms;
  int64_t gemm_table_cores = 0;  // that a device had when it was measured; 0 if that is `device.cores`
  Shared<CollectiveTable> collectives;
  Interpolation interpolation = Interpolation::kMultilinear;
  std::map<std::string, double> custom_call_seconds;  // by target

  bool operator==(const Cluster&) const = default;
};

// A text proto, tables included, that `parse_cluster` reads.
std::string to_string(const Cluster& cluster);

// Fields that are left out keep the value of the built-in cluster that the field `base` names.
Cluster parse_cluster(std::string_view text, std::string_view source);

// Published specifications, and the S-curve's constants. They have no tables.
std::vector<std::string_view> built_in_cluster_names();
std::optional<Cluster> built_in_cluster(std::string_view name);

}  // namespace stretto
