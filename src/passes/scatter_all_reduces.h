// Turns an all-reduce, of which each member keeps only its own part, into a reduce-scatter: half the traffic, and the
// same bits. XLA's partitioner writes its reduce-scatters in that form, and so do some users of `shard_map`.
#pragma once

#include "ir/graph.h"

namespace stretto {

// The parts' offsets are worked out for each device. A dump may have left out the tables that they come from; with
// `assume_own_part`, any offset that depends on the device is taken to be right.
void scatter_all_reduces(Module& module, bool assume_own_part = false);

}  // namespace stretto
