// The price of what a device runs by itself: GEMMs by the table, and the rest by the fusion model.
#pragma once

#include "cost/cluster.h"
#include "cost/cost_model.h"
#include "cost/gemm_work.h"
#include "cost/interpolator.h"
#include "cost/kernel_work.h"

namespace stretto {

// Of the whole device, for operands of `type`.
double peak_flops(const DeviceRates& device, ElementType type);

class KernelPrices {
 public:
  // `standing_bytes` is as for `Residence`.
  explicit KernelPrices(const Cluster& cluster, int64_t standing_bytes = 0);

  KernelCost price(const Instruction& instruction) const;
  // `memory_bytes` is its traffic, where more is known of that than its sizes.
  KernelCost price(const GemmWork& work, std::optional<double> memory_bytes = std::nullopt) const;

 private:
  double on_cores(double one_core_seconds, double cores) const;
  double seconds(const KernelDemand& demand) const;
  double analytical_seconds(const GemmWork& work, std::optional<double> memory_bytes, int64_t cores) const;
  KernelCost by_table(const GemmWork& work, std::optional<double> memory_bytes) const;

  Cluster cluster_;
  Residence residence_;
  std::map<std::string, Interpolator> tables_;  // by `gemm_types`
};

}  // namespace stretto
