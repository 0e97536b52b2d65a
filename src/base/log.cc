#include "base/log.h"

#include <cstdio>
#include <mutex>
#include <string>
#include <unordered_set>

namespace stretto {

void write_warning(fmt::string_view format, fmt::format_args args) {
  constexpr size_t kMostRemembered = 10'000;
  // Never destroyed: other threads may warn while the process exits.
  static auto& mutex = *new std::mutex;
  static auto& printed = *new std::unordered_set<std::string>;
  const std::string line = "stretto: " + fmt::vformat(format, args) + "\n";
  const std::lock_guard lock(mutex);
  if (printed.size() == kMostRemembered) printed.clear();
  if (printed.insert(line).second) std::fputs(line.c_str(), stderr);
}

}  // namespace stretto
