#include "runtime/available_cores.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <thread>

#include <sched.h>

#include "base/integers.h"

namespace stretto {
namespace {

int cores_in_affinity_mask() {
  cpu_set_t mask[16];  // one set holds only 1,024 cores
  if (sched_getaffinity(0, sizeof(mask), mask) != 0) return static_cast<int>(std::thread::hardware_concurrency());
  return CPU_COUNT_S(sizeof(mask), mask);
}

// Without a limit, version 2 has a quota of "max", and version 1 of -1.
std::optional<int64_t> quota_of_group(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(ceil_div(quota, period)) : std::nullopt;
}

}  // namespace

std::optional<int64_t> cgroup_quota(const std::string& membership_file, const std::string& mount) {
  std::optional<int64_t> least;
  std::ifstream membership(membership_file);
  std::string number, controllers, group;
  while (std::getline(membership, number, ':') && std::getline(membership, controllers, ':') &&
         std::getline(membership, group)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // Every ancestor's limit holds too. A container often sees its own group as the root.
    const std::string root = controllers.empty() ? mount : mount + "/cpu";
    for (group += '/'; group.find('/') != std::string::npos;) {
      group.erase(group.rfind('/'));
      const std::optional<int64_t> quota = quota_of_group(root + group);
      if (quota && (!least || *quota < *least)) least = quota;
    }
  }
  return least;
}

int available_cores() {
  static const std::optional<int64_t> quota = cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup");
  const int64_t cores = std::max(cores_in_affinity_mask(), 1);
  return static_cast<int>(std::min(cores, quota.value_or(cores)));
}

}  // namespace stretto
