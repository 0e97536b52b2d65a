// The work in a program, counted much as XLA counts it for `cost_analysis()`. A loop counts as one iteration, and a
// conditional as its dearest branch. A fusion touches only its operands and results. Custom calls compute nothing.
#pragma once

#include "ir/graph.h"

namespace stretto {

struct OperationCounts {
  double flops = 0;            // a multiply-add is two
  double transcendentals = 0;  // exp, log, sqrt and the like, which are not among the flops
  double bytes_accessed = 0;   // read and written
};

OperationCounts count_operations(const Module& module);
OperationCounts count_operations(const Instruction& instruction);

}  // namespace stretto
