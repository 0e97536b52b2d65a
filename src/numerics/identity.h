// What the operations that `tree_combiner` reports have in common.
#pragma once

#include "ir/literal.h"
#include "ir/opcode.h"

namespace stretto {

// The scalar at which a lane starts. For a sum it is +0.
Literal identity_of(Opcode combiner, ElementType type);

// Whether its result depends on the order of the terms.
inline bool rounds(Opcode combiner, ElementType type) {
  return is_inexact(type) && (combiner == Opcode::kAdd || combiner == Opcode::kMultiply);
}

}  // namespace stretto
