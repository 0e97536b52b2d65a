// Random meshes and shardings for random programs.
#pragma once

#include "random/program.h"

namespace stretto::random {

// Makes the terms of each floating-point sum small whole numbers, and those of each product 1 or -1. The results then
// do not depend on where the sum is cut.
void make_sums_exact(Module& module);

// Spreads a module over a mesh: it gets shardings on parameters and results, constraints that may cut unevenly, and
// manual computations. An instruction's sharding depends on the seed and its own shape, so it survives shrinking.
void distribute(Module& module, uint64_t seed);

// What `device` has of an array that is cut evenly.
Literal shard_of(const Literal& array, const Sharding& sharding, int64_t device);

}  // namespace stretto::random
