// What the collectors share: limits, timing, the progress bar and warnings.
#pragma once

#include <chrono>
#include <functional>

#include "base/flags.h"
#include "calibrate/plot.h"
#include "cpu/library/machine.h"

namespace stretto::cuda {
class Gpu;
}

namespace stretto::calibrate {

struct Session {
  Flags flags;
  cpu::Machine machine;
  bool quick = false;
  int64_t memory_bytes = 0;  // that one point may take: on each GPU, or on all the CPU's devices together
  cuda::Gpu* gpu = nullptr;  // the first, if the flags choose GPUs
};

// On standard error: a bar on a terminal, and elsewhere a line for each quarter.
class Progress {
 public:
  // Work is in any unit that is roughly proportional to time.
  Progress(std::string label, double total_work, bool is_shown = true);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void advance(double work);

 private:
  std::string label_;
  double total_, done_ = 0;
  bool is_shown_, is_terminal_;
  int shown_ = -1;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

double seconds_of(const std::function<void()>& work);
double median(std::vector<double> values);

// Warns if the last rate of a curve is well above all before it.
void warn_unless_level(const std::string& subject, const std::vector<Curve>& curves);
// Throws if none is left.
void warn_of_skipped_points(const std::string& subject, int64_t skipped, int64_t total, const Session& session);

}  // namespace stretto::calibrate
