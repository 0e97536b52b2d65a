// The algebraic operations on complex numbers. None overflows or underflows on the way to a result that is in range,
// apart from products and quotients with parts near the ends of the range.
#pragma once

#include "numerics/elementwise.h"

namespace stretto::complex {

Element multiply(Element a, Element b);
Element divide(Element a, Element b);
Scalar modulus(Element z);
// log |z + real_offset|, which stays accurate near the unit circle. The offset is under an ulp of the real part.
Scalar log_modulus(Element z, Scalar real_offset);
Element sign(Element z);
Element square_root(Element z);

Scalar has_infinity(Element z);
Scalar is_zero(Element z);
Element choose(Scalar condition, Element if_true, Element if_false);

}  // namespace stretto::complex
