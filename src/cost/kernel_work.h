// What an instruction asks of a device, apart from its GEMMs: the input of the fusion model.
#pragma once

#include "cost/cluster.h"
#include "cost/fusion_model.h"
#include "ir/graph.h"

namespace stretto {

// Which cache an array is likely in, and so what its bytes count for beside those of the device's memory.
class Residence {
 public:
  // `standing_bytes` are the program's arguments, constants and results.
  Residence(const DeviceRates& device, int64_t standing_bytes);

  // A standing array was last touched a step ago, and any other was just written.
  double weight(double array_bytes, bool is_standing) const;

 private:
  double near_bytes_, near_weight_, far_weight_;
  double evicted_share_;  // of the standing arrays
};

// A fusion touches only its operands and results. An instruction that is not yet fused is taken to fuse with its
// neighbours where it can, so that a program costs about the same before fusion and after.
KernelDemand demand_of(const Instruction& instruction, const DeviceRates& device, const Residence& residence);

}  // namespace stretto
