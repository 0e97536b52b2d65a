#include "calibrate/calibrate.h"

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "calibrate/collectors.h"
#include "compiler/target_machine.h"
#include "cost/calibration_store.h"
#include "cpu/local_cluster.h"
#include "cuda/local_cluster.h"
#include "runtime/memory.h"

namespace stretto::calibrate {
namespace {

Cluster starting_point(const Session& session, const std::string& directory) {
  const cpu::Machine& machine = session.machine;
  Cluster cluster = session.gpu != nullptr ? cuda::uncalibrated_cluster(session.gpu->description())
                                           : cpu::uncalibrated_cluster(machine);
  try {
    if (std::optional<Cluster> stored = read_cluster_directory(directory)) cluster = std::move(*stored);
  } catch (const Error& error) {
    warn("replacing a calibration that cannot be read: {}", error.what());
  }
  if (session.gpu != nullptr) {
    cluster.devices_per_host = std::ssize(cuda::local_gpus());
    return cluster;
  }
  if (cluster.gemm_table_cores == 0) cluster.gemm_table_cores = cluster.device.cores;
  cluster.name = "local";
  cluster.device.table_key = cpu::machine_type(machine);
  cluster.device.cores = machine.threads;
  cluster.device.cache_bytes = machine.l2_bytes;
  cluster.network.bytes_per_second *= static_cast<double>(cluster.devices_per_host);
  cluster.devices_per_host = 1;
  return cluster;
}

int64_t memory_for_points(const Options& options, const Flags& flags, const cuda::Gpu* gpu) {
  if (flags.memory_limit_bytes > 0) return flags.memory_limit_bytes;
  if (gpu != nullptr) return gpu->description().memory_bytes / 2;
  // The rest is left to other programs, among them the job's other processes.
  return memory_stats().capacity / (options.network ? 8 : 2);
}

}  // namespace

void calibrate(const Options& options, const Flags& flags) {
  if (flags.interprets()) fail(ErrorCode::kInvalidArgument, "the interpreter's speed is of no use to the cost model");
  cuda::Gpu* gpu = flags.uses_gpus() ? cuda::local_gpus()[0] : nullptr;
  Session session = {flags, target_machine(flags), options.quick, memory_for_points(options, flags, gpu), gpu};
  session.flags.memory_limit_bytes = 0;
  std::string directory = options.directory;
  if (directory.empty()) {
    if (calibration_root().empty())
      fail(ErrorCode::kFailedPrecondition, "set HOME or STRETTO_CALIBRATION_DIR, or give --output");
    directory = calibration_root() + "/" +
                (gpu != nullptr ? cuda::gpu_type(gpu->description()) : cpu::machine_type(session.machine));
  }
  // Found out before anything is measured.
  make_writable_directory(directory);
  if (const size_t slash = options.export_file.rfind('/'); slash != std::string::npos) {
    make_writable_directory(options.export_file.substr(0, slash + 1));
  }

  Cluster cluster = starting_point(session, directory);
  const auto store = [&](const char* part, const Chart& chart) {
    write_cluster_directory(cluster, directory);
    const std::string plot = fmt::format("{}/{}.svg", directory, part);
    replace_file(plot, draw(chart));
    if (!options.network || options.network->transport()->process() == 0)
      fmt::print("{}: stored, and drawn in {}\n", part, plot);
    std::fflush(stdout);
  };
  if (options.network) store("network", collect_network(session, *options.network, cluster));
  if (options.gemms) store("gemms", collect_gemms(session, cluster));
  if (options.collectives && gpu != nullptr && cuda::local_gpus().size() < 2) {
    warn("collectives are not measured, since there is only one GPU");
  } else if (options.collectives) {
    store("collectives", collect_collectives(session, cluster));
  }
  if (!options.export_file.empty()) replace_file(options.export_file, to_string(cluster));
}

}  // namespace stretto::calibrate
