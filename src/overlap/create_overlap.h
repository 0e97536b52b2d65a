// Reshapes a partitioned program so that the scheduler finds work to run beside its collectives. No bit changes.
//
// A flag that is given is binding. What the flags leave open is a list of questions, which a search answers one at a
// time: it builds each other form of the program, and keeps it if the simulator finds it faster and within memory.
#pragma once

#include "base/flags.h"
#include "cost/cost_model.h"

namespace stretto {

struct OverlapOptions {
  // Whether the network between hosts may be much slower than the model says. Forms are then judged on both,
  // unless a flag gives its speed.
  bool doubts_network = false;
  // The most instructions that the search simulates, over all forms. With 0, only the flags act.
  int64_t budget = 150'000;
  // Whether dots of 16-bit floats add in the order of numerics/tensor_order.h.
  bool has_tensor_cores = false;
};

struct OverlapReport {
  std::vector<std::string> changes;  // one line for each
  int64_t forms_simulated = 0;

  bool empty() const { return changes.empty() && forms_simulated == 0; }
};

// The module is simplified, and not yet fused.
OverlapReport create_overlap(Module& module, const CostModel& model, const Flags& flags,
                             const OverlapOptions& options = {});

// For the dump.
std::string to_string(const OverlapReport& report);

}  // namespace stretto
