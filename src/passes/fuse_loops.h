#pragma once

#include "passes/fuse.h"

namespace stretto {

// Puts every operation that is generated as code into a fusion, so that few values reach memory. A fusion is one nest
// of loops with any number of outputs, or straight-line code on small arrays. Each operation still rounds as written.
// A copy marks a value that must be stored. A reshape that stays outside shares its operand's memory.
void fuse_loops(Computation& computation, const FusionLimits& limits = {});

}  // namespace stretto
