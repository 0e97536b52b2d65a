// Turns a program on whole arrays into the one program that every device runs on its shards.
//
// Shardings first propagate from those that are given to every array. Each operation is then cut so as to move the
// fewest bytes, with collectives wherever an array is not where it is needed. Sums keep their tree, so the bits are
// those of one device wherever each shard is a whole subtree. The time is linear in the size of the program.
#pragma once

#include "base/flags.h"
#include "ir/graph.h"

namespace stretto {

// Leaves no `sharding` or `manual`, and sets every sharding of `module.distribution`. A module that is partitioned
// already, or is for one device and has no shardings, stays as it is.
void partition(Module& module, const Flags& flags);

// Propagation alone, which may copy some instructions. What it returns gives the sharding of each result of each
// instruction that the module then has; inside a manual computation, along the free axes.
std::function<Sharding(const Instruction*, int64_t)> propagate_shardings(Module& module, const Flags& flags);

}  // namespace stretto
