#include "cost/fusion_model.h"

#include <algorithm>

namespace stretto {

double kernel_seconds(const KernelDemand& demand, const CoreRates& rates) {
  constexpr double kOverlap = 0.95;
  const double compute = demand.operations / rates.operations_per_second;
  const double memory = (demand.memory_bytes + demand.cached_bytes / rates.cache_speedup) / rates.bytes_per_second;
  return compute + memory - kOverlap * std::min(compute, memory);
}

}  // namespace stretto
