#pragma once

#include "numerics/elementwise.h"

namespace stretto {

// An operation on one or two integers or preds of `type`, giving that type. Empty if there is no such operation.
Scalar apply_integer(Opcode opcode, ElementType type, Scalar lhs, Scalar rhs);

}  // namespace stretto
