#pragma once

#include "numerics/elementwise.h"

namespace stretto {

// An operation on one or two real floats of `type`, giving that type. Empty if there is no such operation.
Scalar apply_float(Opcode opcode, ElementType type, Scalar lhs, Scalar rhs);
Scalar reduce_precision(Scalar stored, ElementType type, Precision precision);

// On f32 and f64. They keep NaN, and rank -0 below +0.
Scalar maximum(Scalar a, Scalar b);
Scalar minimum(Scalar a, Scalar b);

}  // namespace stretto
