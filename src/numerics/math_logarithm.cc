// Functions of log(x). Each splits x into 2^k (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
#include <numbers>

#include "numerics/math_coefficients.h"
#include "numerics/math_functions.h"

namespace stretto::math {
namespace {

struct Split {
  Scalar k;
  Scalar f;
};

Scalar root_half_bits(Scalar x) { return bits_of(like(x, std::numbers::sqrt2 / 2)); }

// The signed integer that lies above the mantissa of `bits`, as a float.
Scalar exponent_as_float(Scalar bits) {
  if (bits.type() == ScalarType::kI32) {
    return cast(ScalarOp::kSignedToFloat, shift_right_arithmetic(bits, 23), ScalarType::kF32);
  }
  // Flipping the sign of the 12 bits adds 2048 to them.
  const Scalar shifter = bits.graph->real(ScalarType::kF64, 0x1p52 + 2048);
  return bitcast((bits >> 52) ^ bits_of(shifter), ScalarType::kF64) - shifter;
}

// `bits` are a number's, less those of sqrt(1/2).
Split split_bits(Scalar bits, Scalar model) {
  const Scalar mantissa = (bits & low_bits(mantissa_bits(model))) + root_half_bits(model);
  return {exponent_as_float(bits), bitcast(mantissa, model.type()) - 1};
}

Split split_normal(Scalar x) { return split_bits(bits_of(x) - root_half_bits(x), x); }

Split split(Scalar x) {
  constexpr uint64_t kLift = 64;  // makes any subnormal normal
  const Scalar lifted = bits_of(x * power_of_two(kLift)) - (kLift << mantissa_bits(x));
  return split_bits(select(lt(x, least_normal(x)), lifted, bits_of(x)) - root_half_bits(x), x);
}

// log(1 + f) - f, as the product of two factors. In f64 a division is cheaper than the terms that it saves.
std::array<Scalar, 2> log_tail(Scalar f) {
  if (is_f32(f)) return {f * f, evaluate(kLog, f)};
  const Scalar s = f / (f + 2);
  const Scalar square = s * s;
  return {s, fma(square, evaluate(kAtanh, square), -f)};
}

Scalar log_near_one(Scalar f) {
  const auto [a, b] = log_tail(f);
  return fma(a, b, f);
}

// `result` stands only where x is positive and finite.
Scalar with_log_specials(Scalar result, Scalar x) {
  // A NaN of all ones, which a comparison's mask gives for free.
  const Scalar bits = select(lt(x, 0), -1, bits_of(select(lt(x, INFINITY), result, x)));
  return select(eq(x, 0), -INFINITY, bitcast(bits, x.type()));
}

// log(x) + doublings * ln(2), for x >= 1.
Scalar log_of_sum(TwoFloats x, Scalar doublings) {
  const auto [k, f] = split_normal(x.high);
  const auto [a, b] = log_tail(f);
  const TwoFloats ln2 = two_floats(f, kLn2);
  const Scalar count = k + doublings;
  return fma(count, ln2.high, f + fma(a, b, fma(count, ln2.low, x.low / x.high)));
}

// log(x + sqrt(x^2 + sign)), for x >= 0.
Scalar inverse_hyperbolic(Scalar x, double sign) {
  const TwoFloats square = exact_product(x, x);
  const TwoFloats sum = exact_sum(square.high, like(x, sign));
  const TwoFloats root = square_root(exact_ordered_sum(sum.high, sum.low + square.low));
  const auto [high, low] = sign > 0 ? exact_ordered_sum(root.high, x) : exact_ordered_sum(x, root.high);
  const Scalar is_large = gt(x, 1 / root_epsilon(x));
  const TwoFloats argument = {select(is_large, x, high), select(is_large, 0, low + root.low)};
  return select(lt(x, INFINITY), log_of_sum(argument, select(is_large, like(x, 1), 0)), x);
}

// To about 12 bits more than the type has, as 2 atanh(s) with s = f / (2 + f). For positive, finite x.
TwoFloats precise_log(Scalar x) {
  const auto [k, f] = split(x);
  const Scalar inverse = 1 / (f + 2);
  const Scalar s = f * inverse;
  const Scalar s_low = fma(-s, f, fma(s, -2, f)) * inverse;
  const TwoFloats square = exact_product(s, s);
  const TwoFloats cube = exact_product(square.high, s);

  const TwoFloats third = two_floats(x, kThird);
  const Scalar rest = evaluate(kPreciseAtanh, square.high);
  const Scalar factor = fma(square.high, rest, third.high);
  const Scalar factor_low = fma(square.high, rest, third.high - factor) + third.low;
  const TwoFloats tail = multiply({cube.high, fma(square.low, s, cube.low)}, {factor, factor_low});
  const TwoFloats atanh = exact_ordered_sum(s, tail.high);
  const Scalar slope = fma(square.high, square.high, square.high) + 1;
  const Scalar atanh_low = fma(s_low, slope, tail.low + atanh.low);

  const TwoFloats ln2 = two_floats(x, kLn2);
  const TwoFloats whole = exact_product(k, ln2.high);
  const auto [high, low] = exact_ordered_sum(whole.high, atanh.high + atanh.high);
  return {high, fma(atanh_low, 2, fma(k, ln2.low, whole.low) + low)};
}

// x^y, for x >= 0.
Scalar positive_power(Scalar x, TwoFloats y) {
  const auto [high, low] = precise_log(x);
  return precise_exp(multiply({select(eq(x, 0), -INFINITY, select(lt(x, INFINITY), high, x)), low}, y));
}

}  // namespace

Scalar log(Scalar x) {
  const auto [k, f] = split(x);
  return with_log_specials(fma(k, two_floats(x, kLn2).high, log_near_one(f)), x);
}

// k comes from the rounded 1 + x, but f comes from x itself. The order of signs keeps -0.
Scalar log1p(Scalar x) {
  const Scalar sum = x + 1;
  const uint64_t mantissa = low_bits(mantissa_bits(x));
  const Scalar minus_k = (root_half_bits(x) + mantissa) - bits_of(sum);
  const auto times_power = [&](Scalar value) { return bitcast(bits_of(value) + (minus_k & ~mantissa), x.type()); };
  // 2^-k itself may be too small to make so.
  const Scalar f = times_power(x) - fma(times_power(like(x, 4)), -0.25, 1);
  return with_log_specials(fma(exponent_as_float(minus_k), -two_floats(x, kLn2).high, log_near_one(f)), sum);
}

Scalar asinh(Scalar x) { return select(lt(abs(x), root_epsilon(x)), x, times_sign(inverse_hyperbolic(abs(x), 1), x)); }

Scalar acosh(Scalar x) { return select(gt(x, 1), inverse_hyperbolic(x, -1), sqrt(x - 1)); }

Scalar atanh(Scalar x) {
  const Scalar one = like(x, 1);
  const Scalar size = abs(x);
  const TwoFloats ratio = divide(exact_ordered_sum(one, size), exact_ordered_sum(one, -size));
  const Scalar outside = select(eq(size, 1), like(x, INFINITY), NAN);
  const Scalar result = select(lt(size, 1), log_of_sum(ratio, like(x, 0)) * 0.5, outside);
  return select(lt(size, root_epsilon(x)), x, times_sign(result, x));
}

Scalar pow(Scalar x, Scalar y) {
  const Scalar size = abs(x);
  Scalar result = positive_power(size, {y, like(y, 0)});
  result = select(eq(y, 0) | eq(x, 1) | (eq(size, 1) & ~is_nan(y)), 1, result);
  const Scalar is_integer = eq(trunc(y), y);
  const Scalar is_odd = is_integer & ne(trunc(y * 0.5), y * 0.5);
  result = select(is_odd, times_sign(result, x), result);
  return select(~is_integer & lt(x, 0) & lt(size, INFINITY), NAN, result);
}

Scalar cbrt(Scalar x) { return times_sign(positive_power(abs(x), two_floats(x, kThird)), x); }

}  // namespace stretto::math
