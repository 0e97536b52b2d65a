// A dot that asks for TF32 is imported as one whose operands are both rounded by reduce-precision. Later passes may put
// views or collectives in between, fold a rounding into a constant, or hoist it out of a loop.
#pragma once

#include "ir/graph.h"

namespace stretto {

// Rounds the operands of such dots again, which changes no value, so that `is_tf32_dot` knows them. It must
// be repeated after passes that may move the rounding. `prologue` is as in passes/prologue.h.
void mark_tf32_dots(Computation& entry, Computation* prologue = nullptr);

bool is_tf32_dot(const Instruction& instruction);

}  // namespace stretto
