// What each scalar operation computes, as a loop over arrays. The evaluator and constant folding share these.
#pragma once

#include "numerics/scalar_graph.h"

namespace stretto {

// Operands that the operation lacks are not read. No values make a loop trap.
using ScalarLoop = void (*)(void* result, const void* a, const void* b, const void* c, int64_t count);

// `from` is the first operand's type. Constants, inputs, lookups and calls have no loop.
ScalarLoop scalar_loop(ScalarOp op, ScalarType type, ScalarType from);

}  // namespace stretto
