// Decides whether the processor's bf16 instructions may be used.
#pragma once

#include "cpu/library/pair_kernels.h"

namespace stretto::cpu {

// Whether a small dot has the same bits on `tiles` as on fused multiply-adds.
bool agrees_with_fma(const PairTiles& tiles);

// The best tiles, up to `unit`, that the system permits and that agree. Null if there are none.
// Each unit is tried once in a process.
const PairTiles* trusted_tiles(Bf16Unit unit);

}  // namespace stretto::cpu
