// What an instruction asks of a device, apart from its GEMMs: the input of the fusion model.
#pragma once

#include "cost/cluster.h"
#include "cost/fusion_model.h"
#include "ir/graph.h"

namespace stretto {

// A fusion touches only its operands and results. An instruction that is not yet fused is taken to fuse with its
// neighbours where it can, so that a program costs about the same before fusion and after.
KernelDemand demand_of(const Instruction& instruction, const DeviceRates& device);

}  // namespace stretto
