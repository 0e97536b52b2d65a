#pragma once

#include <mutex>
#include <unordered_map>

#include "runtime/executable.h"

namespace stretto::cli {

// Adds up the time of each kernel.
class Profile final : public StepObserver {
 public:
  void step_ran(const Instruction& instruction, int64_t start_ns, int64_t end_ns) override;
  // For each kernel its mean over `runs` runs, which took `seconds` in all, with the slowest first.
  std::string table(int runs, double seconds) const;

 private:
  struct Total {
    double seconds = 0;
    int64_t calls = 0;
  };

  std::mutex mutex_;
  std::unordered_map<const Instruction*, Total> totals_;
};

}  // namespace stretto::cli
