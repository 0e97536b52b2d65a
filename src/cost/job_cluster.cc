#include "cost/job_cluster.h"

#include <mutex>

#include "cost/calibration_store.h"

namespace stretto {
namespace {

struct Agreed {
  std::mutex mutex;
  std::optional<Cluster> cluster;
};

// Never destroyed, since programs may be compiling while the process exits.
Agreed& agreed() {
  static auto* instance = new Agreed;
  return *instance;
}

}  // namespace

void set_job_cluster(std::optional<Cluster> cluster) {
  const std::lock_guard lock(agreed().mutex);
  agreed().cluster = std::move(cluster);
}

std::optional<Cluster> job_cluster_for(const Distribution& distribution) {
  if (!spans_hosts(distribution)) return std::nullopt;
  const std::lock_guard lock(agreed().mutex);
  return agreed().cluster;
}

}  // namespace stretto
