#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace stretto {

// The cores that this process may use: its affinity mask, capped by its cgroup's quota.
int available_cores();

// The tightest limit, in cores and rounded up, on the cgroups that a file like /proc/self/cgroup lists.
std::optional<int64_t> cgroup_quota(const std::string& membership_file, const std::string& mount);

}  // namespace stretto
