// Functions of e^x. Each splits x into n ln(2) + r, for an integer n and |r| <= ln(2) / 2, so that e^x = 2^n e^r.
#include <numbers>

#include "numerics/math_coefficients.h"
#include "numerics/math_functions.h"

namespace stretto::math {
namespace {

using std::numbers::log2e;

// Past these, e^x rounds to 0, e^x / 2 overflows, and e^-x vanishes beside 1.
double underflow_limit(Scalar x) { return is_f32(x) ? -104 : -746; }
double overflow_limit(Scalar x) { return is_f32(x) ? 90 : 711; }
double saturation_limit(Scalar x) { return is_f32(x) ? 20 : 40; }

// r, whose high part is exact.
TwoFloats reduce(Scalar x, Scalar n) {
  const TwoFloats ln2 = two_floats(x, kLn2);
  return {fma(n, -ln2.high, x), n * -ln2.low};
}

Scalar reduce_rounded(Scalar x, Scalar n) { return fma(n, -two_floats(x, kLn2).low, reduce(x, n).high); }

// e^r - 1 - r.high.
Scalar precise_tail(TwoFloats r) {
  const Scalar sum = r.high + r.low;
  return fma(sum * sum, evaluate(kPreciseExp, sum), r.low);
}

// e^r.
TwoFloats precise_exp_reduced(TwoFloats r) {
  const auto [high, low] = exact_ordered_sum(like(r.high, 1), r.high);
  return {high, low + precise_tail(r)};
}

// value * 2^n, where `bits` holds n plus twice the bias. 2^n may be out of range, so it is applied in halves.
Scalar scale(Scalar value, Scalar bits) {
  const Scalar half = bits >> 1;
  return value * from_exponent_field(half) * from_exponent_field(bits - half);
}

// (e^x + sign e^-x) / 2, for x >= 0.
Scalar hyperbolic(Scalar x, double sign) {
  x = lesser(overflow_limit(x), x);
  const int bias = exponent_bias(x);
  const Nearest n = nearest_integer(x, log2e, 2 * bias - 1);
  const TwoFloats parts = precise_exp_reduced(reduce(x, n.value));
  const TwoFloats rising = exact_ordered_sum(parts.high, parts.low);
  // 2^-2n, which soon stops mattering.
  const Scalar weight = from_exponent_field(nearest_integer(lesser(32, n.value), -2, bias).bits);
  const TwoFloats falling = divide({weight * sign, like(x, 0)}, rising);
  const auto [high, low] = exact_ordered_sum(rising.high, falling.high);
  return scale(high + (low + (rising.low + falling.low)), n.bits);
}

}  // namespace

Scalar exp(Scalar x) {
  x = clamp(x, underflow_limit(x), overflow_limit(x));
  const Nearest n = nearest_integer(x, log2e, 2 * exponent_bias(x));
  const Scalar r = reduce_rounded(x, n.value);
  return scale(fma(fma(evaluate(kExp, r), r, 1), r, 1), n.bits);
}

Scalar precise_exp(TwoFloats x) {
  const Scalar high = clamp(x.high, underflow_limit(x.high), overflow_limit(x.high));
  const Nearest n = nearest_integer(high, log2e, 2 * exponent_bias(high));
  TwoFloats r = reduce(high, n.value);
  r.low = r.low + select(eq(high, x.high), x.low, 0);
  const TwoFloats power = precise_exp_reduced(r);
  return scale(power.high + power.low, n.bits);
}

// 2^n e^r - 1 is worked out at half its size, as 2^n may overflow where the result does not.
Scalar expm1(Scalar x) {
  const Scalar clamped = clamp(x, -saturation_limit(x), is_f32(x) ? 89 : 710);
  const Nearest n = nearest_integer(clamped, log2e, exponent_bias(x) - 1);
  const TwoFloats r = reduce(clamped, n.value);
  const Scalar power = from_exponent_field(n.bits);
  const Scalar half = fma(power, precise_tail(r), fma(power, r.high, power - 0.5));
  return select(lt(abs(x), power_of_two(-mantissa_bits(x) - 2)), x, half + half);
}

// 2^n / (2^n + e^-r), whose numerator is exact.
Scalar logistic(Scalar x) {
  constexpr int kHeadroom = 64;  // lets 2^n be subnormal
  x = clamp(x, underflow_limit(x), saturation_limit(x));
  const Nearest n = nearest_integer(x, log2e, exponent_bias(x) + kHeadroom);
  const Scalar power = from_exponent_field(n.bits) * power_of_two(-kHeadroom);
  const TwoFloats ln2 = two_floats(x, kLn2);
  const Scalar minus_r = fma(n.value, ln2.low, fma(n.value, ln2.high, -x));
  return power / (fma(fma(evaluate(kExp, minus_r), minus_r, 1), minus_r, power) + 1);
}

Scalar sinh(Scalar x) { return select(lt(abs(x), root_epsilon(x)), x, times_sign(hyperbolic(abs(x), -1), x)); }

Scalar cosh(Scalar x) { return hyperbolic(abs(x), 1); }

// With x = n ln(2) / 2 + r, tanh(x) = (p r - m c) / (p c - m r), where p = 1 + 2^n, m = 1 - 2^n and c = r coth(r).
// That quotient alone would be off by 2.5 ulp, so it only gives the distance from a first guess.
Scalar tanh(Scalar x) {
  x = clamp(x, -saturation_limit(x) / 2, saturation_limit(x) / 2);
  const Nearest n = nearest_integer(x, 2 * log2e, exponent_bias(x));
  const Scalar r = fma(n.value, two_floats(x, kLn2).high * -0.5, x);
  const Scalar square = r * r;
  const Scalar c_less_1 = square * evaluate(kCoth, square);
  const Scalar power = from_exponent_field(n.bits);
  const Scalar p = 1 + power;
  const Scalar m = 1 - power;
  const Scalar guess = clamp(x, -1, 1);
  const Scalar per_c = fma(guess, p, m);
  const Scalar excess = fma(per_c, c_less_1, fma(-fma(guess, m, p), r, per_c));
  return guess - excess / fma(p, c_less_1, fma(-m, r, p));
}

// erfc falls too steeply for a short polynomial, but its fourth root does not.
Scalar erf(Scalar x) {
  const Scalar near_zero = fma(x, evaluate(kErf, x * x), x);
  const Scalar root = evaluate(kErfc, lesser(abs(x) - 1, is_f32(x) ? 3 : 5));
  const Scalar square = root * root;
  return select(gt(abs(x), 1), times_sign(fma(-square, square, 1), x), near_zero);
}

}  // namespace stretto::math
