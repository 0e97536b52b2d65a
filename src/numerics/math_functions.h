#pragma once

#include "ir/opcode.h"
#include "numerics/scalar_graph.h"

namespace stretto::math {

// Empty if `opcode` is no math function.
Scalar apply(Opcode opcode, Scalar a, Scalar b);

}  // namespace stretto::math
