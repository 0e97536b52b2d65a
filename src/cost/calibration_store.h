// Where `stretto calibrate` keeps what it measures: a directory for each type of machine.
#pragma once

#include <optional>
#include <string>

#include "cost/cluster.h"

namespace stretto {

// $STRETTO_CALIBRATION_DIR, or else stretto/calibration in the user's cache directory. Empty if there is none.
std::string calibration_root();

// Writes cluster.txtpb, and the tables in XLA's formats as gemms.txtpb and collectives.txtpb. Each replaces the old
// file whole.
void write_cluster_directory(const Cluster& cluster, const std::string& directory);

// Nothing, if there is no cluster.txtpb.
std::optional<Cluster> read_cluster_directory(const std::string& directory);

// Words about a machine as the name of its directory: lower-case letters and digits, with an underscore for the rest.
std::string directory_name(std::string_view words);

// What is stored under `calibration_root()` for a type of machine, if anything. A process reads it once.
std::optional<Cluster> stored_calibration(const std::string& type);

// What decides the description that a program gets.
int64_t devices_on_busiest_host(const Distribution& distribution);
bool spans_hosts(const Distribution& distribution);

// Each replaces one of the cluster's tables by a user's, unless that has no rows for the device.
void use_gemm_table(const TextProto& file, Cluster& cluster);
void use_collective_table(const TextProto& file, Cluster& cluster);

// Does that with a file, or with the text protos of a directory, whatever their names. Throws if there is no table.
void read_tables(const std::string& path, Cluster& cluster);

}  // namespace stretto
