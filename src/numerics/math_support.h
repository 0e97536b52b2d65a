// What the math functions are made of: constants, polynomials, and sums and products that lose nothing.
#pragma once

#include <cmath>
#include <initializer_list>

#include "numerics/scalar_operators.h"

namespace stretto::math {

inline bool is_f32(Scalar x) { return x.type() == ScalarType::kF32; }
inline int mantissa_bits(Scalar x) { return stretto::mantissa_bits(x.type()); }
inline int exponent_bias(Scalar x) { return stretto::exponent_bias(x.type()); }
inline double power_of_two(int exponent) { return std::ldexp(1.0, exponent); }
inline double least_normal(Scalar x) { return power_of_two(1 - exponent_bias(x)); }
// Below this, x^2 vanishes beside 1. Above its inverse, 1 vanishes beside x^2.
inline double root_epsilon(Scalar x) { return power_of_two(-mantissa_bits(x) / 2 - 2); }

// Keeps a NaN.
inline Scalar clamp(Scalar x, double low, double high) { return lesser(high, greater(low, x)); }

// Coefficients, from the lowest up.
struct Polynomial {
  std::initializer_list<float> f32;
  std::initializer_list<double> f64;
};

Scalar evaluate(const Polynomial& polynomial, Scalar x);

// An integer near a float, both as a float and in the low bits of an integer of the same width.
struct Nearest {
  Scalar value;
  Scalar bits;  // the integer plus `offset`; the bits from the top of the mantissa up are noise
};

// The integer nearest to x * factor, with no conversion, which AVX2 lacks for 64 bits.
Nearest nearest_integer(Scalar x, double factor, int offset = 0);
// The power of two whose exponent field is the low end of `bits`.
Scalar from_exponent_field(Scalar bits);

// The unrounded sum of two floats, where `low` is much the smaller.
struct TwoFloats {
  Scalar high;
  Scalar low;
};

// A constant to twice the precision of each type.
struct LongConstant {
  double f32_high, f32_low, f64_high, f64_low;
};

constexpr LongConstant kLn2 = {0x1.62e43p-1, -0x1.05c61p-29, 0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
constexpr LongConstant kHalfPi = {0x1.921fb6p0, -0x1.777a5cp-25, 0x1.921fb54442d18p0, 0x1.1a62633145c07p-54};
constexpr LongConstant kThird = {0x1.555556p-2, -0x1.555556p-27, 0x1.5555555555555p-2, 0x1.5555555555555p-56};

TwoFloats two_floats(Scalar model, const LongConstant& constant);
TwoFloats exact_sum(Scalar a, Scalar b);
// Cheaper, where `larger` is 0 or has the greater exponent.
TwoFloats exact_ordered_sum(Scalar larger, Scalar smaller);
TwoFloats exact_product(Scalar a, Scalar b);
TwoFloats multiply(TwoFloats a, TwoFloats b);
TwoFloats divide(TwoFloats a, TwoFloats b);
TwoFloats square_root(TwoFloats a);  // of a positive number

// The numbers of the routines are these, doubled, plus one for f64.
enum class Routine : uint8_t { kSin, kCos, kTan, kRemainder, kCount };
enum class Table : uint8_t { kTwoOverPi };

// `usual`, except where `condition` holds.
Scalar unless_rarely(Scalar usual, Scalar condition, Routine routine, Scalar a, Scalar b = {});

}  // namespace stretto::math
