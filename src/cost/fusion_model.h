// The analytical model of a kernel's time, by which fused and unfused forms are compared.
#pragma once

namespace stretto {

// Of one core. The defaults are round figures for a server core, and are never measured, so compilation repeats.
struct CoreRates {
  double operations_per_second = 5e9;  // on whole vectors
  double bytes_per_second = 25e9;      // to and from beyond the core's own cache
  double cache_speedup = 2.5;
};

struct KernelDemand {
  double operations = 0;
  double memory_bytes = 0;
  double cached_bytes = 0;
};

// What starting a kernel on several cores adds.
constexpr double kLaunchSeconds = 1e-6;

// Less work than this is not worth waking other threads for.
constexpr double kLeastThreadedSeconds = 12e-6;

// On one core. The shorter of arithmetic and memory traffic hides almost wholly behind the longer.
double kernel_seconds(const KernelDemand& demand, const CoreRates& rates = {});

}  // namespace stretto
