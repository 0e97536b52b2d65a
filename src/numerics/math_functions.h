// Math functions on f32 and f64, within 2 ulp. docs/numerics.md lists their errors.
// Only huge arguments leave the straight path, so zeros, infinities and NaNs cost no more than other values.
#pragma once

#include "ir/opcode.h"
#include "numerics/math_support.h"

namespace stretto::math {

// Empty if `opcode` is no math function.
Scalar apply(Opcode opcode, Scalar a, Scalar b);

// math_exponential.cc
Scalar exp(Scalar x);
Scalar expm1(Scalar x);
Scalar logistic(Scalar x);
Scalar sinh(Scalar x);
Scalar cosh(Scalar x);
Scalar tanh(Scalar x);
Scalar erf(Scalar x);
// Close enough that a result which can be exact is.
Scalar precise_exp(TwoFloats x);

// math_logarithm.cc
Scalar log(Scalar x);
Scalar log1p(Scalar x);
Scalar asinh(Scalar x);
Scalar acosh(Scalar x);
Scalar atanh(Scalar x);
Scalar pow(Scalar x, Scalar y);
Scalar cbrt(Scalar x);

// math_trigonometry.cc
Scalar sin(Scalar x);
Scalar cos(Scalar x);
Scalar tan(Scalar x);
Scalar asin(Scalar x);
Scalar acos(Scalar x);
Scalar atan2(Scalar y, Scalar x);
// The body of the routine for huge arguments, on f64.
Scalar trigonometry_routine(Routine routine, Scalar x);

// math_remainder.cc
// Exact, with the sign of x, as C's fmod.
Scalar remainder(Scalar x, Scalar y);
// The body of the routine for huge quotients, on positive f64.
Scalar remainder_routine(Scalar x, Scalar y);

}  // namespace stretto::math
