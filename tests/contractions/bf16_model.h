// The product's bf16 tiles, on a software model of the instructions that follows Intel's pseudo-code.
#pragma once

#include "cpu/library/pair_kernels.h"

namespace stretto::cpu {

// Where the processor would fault, these throw.
const PairTiles& modelled_tiles(Bf16Unit unit);

// How many threads hold a tile configuration.
int configured_threads();

}  // namespace stretto::cpu
