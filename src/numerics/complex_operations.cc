// Branch cuts are C's: the sign of a zero part tells which side of a cut a number is on.
#include "numerics/complex_operations.h"

#include <numbers>

#include "numerics/complex_arithmetic.h"
#include "numerics/math_functions.h"

namespace stretto {
namespace complex {
namespace {

Element real(Element model, double value) { return {like(model.value, value), like(model.value, 0)}; }
Element negate(Element z) { return {-z.value, -z.imag}; }
Element add(Element a, Element b) { return {a.value + b.value, a.imag + b.imag}; }
Element times_i(Element z) { return {-z.imag, z.value}; }
Element over_i(Element z) { return {z.imag, -z.value}; }
Scalar argument(Element z) { return math::atan2(z.imag, z.value); }

// A zero factor wins over an infinity or a NaN.
Scalar product_keeping_zero(Scalar a, Scalar b) {
  return select(eq(a, 0) | eq(b, 0), times_sign(times_sign(like(a, 0), a), b), a * b);
}

Element from_polar(Scalar radius, Scalar angle) {
  return {radius * math::cos(angle), select(eq(angle, 0), angle, radius * math::sin(angle))};
}

// e^x may overflow where its product with a sine does not. There it is applied as two factors of e^(x/2).
Scalar nears_overflow(Scalar x) { return gt(x, math::is_f32(x) ? 80 : 700); }

Element times_if(Scalar condition, Element z, Scalar factor) {
  return choose(condition, {product_keeping_zero(z.value, factor), product_keeping_zero(z.imag, factor)}, z);
}

Element exp(Element z) {
  const Scalar is_large = nears_overflow(z.value);
  const Scalar radius = math::exp(select(is_large, z.value * 0.5, z.value));
  return times_if(is_large, from_polar(radius, z.imag), radius);
}

Element expm1(Element z) {
  const Element power = exp(z);
  const Scalar sine = math::sin(z.imag);
  const Scalar cosine = math::cos(z.imag);
  const Scalar near_zero = fma(math::expm1(z.value), cosine, -(sine * sine) / (cosine + 1));
  return {select(lt(abs(z.value), 1) & gt(cosine, 0), near_zero, power.value - 1), power.imag};
}

Element log(Element z) { return {log_modulus(z, like(z.value, 0)), argument(z)}; }

Element log1p(Element z) {
  const auto [high, low] = math::exact_sum(z.value, like(z.value, 1));
  return {log_modulus({high, z.imag}, low), argument({high, z.imag})};
}

Element hyperbolic(Element z, bool is_sine) {
  const Scalar is_large = nears_overflow(abs(z.value));
  const Scalar x = select(is_large, z.value * 0.5, z.value);
  const Scalar odd = math::sinh(x);
  const Scalar even = math::cosh(x);
  const Element product = {product_keeping_zero(is_sine ? odd : even, math::cos(z.imag)),
                           product_keeping_zero(is_sine ? even : odd, math::sin(z.imag))};
  return times_if(is_large, product, even + even);
}

// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), in which nothing cancels.
Element tanh(Element z) {
  const Scalar sinh = math::sinh(z.value);
  const Scalar cosine = math::cos(z.imag);
  const Scalar inverse = 1 / fma(sinh, sinh, cosine * cosine);
  const Scalar is_infinite = eq(abs(z.value), INFINITY);
  const Scalar is_flat = is_infinite | (gt(abs(z.value), 20) & ~is_nan(cosine));
  return {select(is_flat, times_sign(like(sinh, 1), z.value), sinh * math::cosh(z.value) * inverse),
          product_keeping_zero(math::sin(z.imag) * cosine, select(is_infinite, 0, inverse))};
}

// asin(z) = atan2(x, across) + i up, and acos(z) = atan2(across, x) - i up.
struct Arcsine {
  Scalar across;
  Scalar up;
};

// Kahan's formulas, from sqrt(1 - z) and sqrt(1 + z).
Arcsine arcsine_parts(Element z) {
  const Scalar x = abs(z.value);
  const Scalar y = abs(z.imag);
  // Far out, asinh(t) = asinh(t / 4) + log(4), which does not overflow.
  const Scalar is_large = gt(x + y, 0x1p60);
  const Scalar shrink = select(is_large, like(x, 0.25), 1);
  const Element below = square_root({1 - x, y});
  const Element above = square_root({1 + x, y});
  const Scalar across = fma(below.value, above.value, below.imag * above.imag);
  const Scalar height = fma(below.value * shrink, above.imag, below.imag * shrink * above.value);
  // The roots halve y, which may flush it to zero.
  const Scalar is_flat = lt(x, 1) & lt(y, 0x1p-100);
  const Scalar up =
      math::asinh(select(is_flat, y / across, height)) + select(is_large, like(x, 2 * std::numbers::ln2), 0);
  return {select(is_large, y, across), times_sign(select(has_infinity(z), INFINITY, up), z.imag)};
}

Element asin(Element z) {
  const auto [across, up] = arcsine_parts(z);
  return {math::atan2(z.value, across), up};
}

Element acos(Element z) {
  const auto [across, up] = arcsine_parts(z);
  return {math::atan2(across, z.value), -up};
}

Element acosh(Element z) {
  const Element angle = acos(z);
  return {abs(angle.imag), times_sign(angle.value, z.imag)};
}

Element atanh(Element z) {
  const Scalar x = abs(z.value);
  const Scalar y = abs(z.imag);
  const Scalar gap = 1 - x;
  // At the pole y^2 would underflow, so the fourth root of the ratio is taken first.
  const Scalar at_pole = eq(gap, 0) & lt(y, math::is_f32(x) ? 0x1p-56 : 0x1p-200);
  const Scalar ratio = select(at_pole, std::numbers::sqrt2 / sqrt(y), 4 * x / fma(gap, gap, y * y));
  const Element near = {math::log1p(ratio) * select(at_pole, like(x, 1), 0.25),
                        math::atan2(y + y, fma(gap, 1 + x, -(y * y))) * 0.5};
  const Scalar half_size = modulus({x * 0.5, y * 0.5});
  const Element far = {select(has_infinity(z), 0, x * 0.25 / half_size / half_size),
                       select(is_nan(y), y, std::numbers::pi / 2)};
  const Element result = choose(gt(half_size, 0x1p60), far, near);
  return {times_sign(result.value, z.value), times_sign(result.imag, z.imag)};
}

// -i log((x + i y) / sqrt(x^2 + y^2)). atan(y) comes as atan2(y, 1), and deserves a formula that does not cancel.
Element atan2(Element y, Element x) {
  const Element radius = square_root(add(multiply(x, x), multiply(y, y)));
  const Element general = log(divide(add(x, times_i(y)), radius));
  return over_i(choose(eq(x.value, 1) & eq(x.imag, 0), atanh(times_i(y)), general));
}

Element pow(Element z, Element w) {
  const auto [length, angle] = log(z);
  const Scalar any_radius = math::exp(product_keeping_zero(w.value, length) - w.imag * angle);
  const Scalar size = modulus(z);
  const Scalar radius = select(eq(w.imag, 0) & lt(size, INFINITY), math::pow(size, w.value), any_radius);
  const Element power = from_polar(radius, product_keeping_zero(w.value, angle) + product_keeping_zero(w.imag, length));
  return choose(is_zero(w) | is_zero({z.value - 1, z.imag}), real(z, 1), choose(eq(radius, 0), real(z, 0), power));
}

Element cbrt(Element z) {
  const Scalar shrink = select(gt(abs(z.value) + abs(z.imag), 0x1p60), like(z.value, 0.5), 1);
  const Scalar cube = shrink * shrink * shrink;
  return from_polar(math::cbrt(modulus({z.value * cube, z.imag * cube})) / shrink, argument(z) / 3);
}

Element apply(Opcode opcode, Element a, Element b) {
  // clang-format off
  switch (opcode) {
    case Opcode::kAbs:      return {modulus(a)};
    case Opcode::kAcos:     return acos(a);
    case Opcode::kAcosh:    return acosh(a);
    case Opcode::kAdd:      return add(a, b);
    case Opcode::kAsin:     return asin(a);
    case Opcode::kAsinh:    return over_i(asin(times_i(a)));
    case Opcode::kAtan2:    return atan2(a, b);
    case Opcode::kAtanh:    return atanh(a);
    case Opcode::kCbrt:     return cbrt(a);
    case Opcode::kCos:      return hyperbolic(times_i(a), false);
    case Opcode::kCosh:     return hyperbolic(a, false);
    case Opcode::kDivide:   return divide(a, b);
    case Opcode::kExp:      return exp(a);
    case Opcode::kExpm1:    return expm1(a);
    case Opcode::kLog:      return log(a);
    case Opcode::kLog1p:    return log1p(a);
    case Opcode::kLogistic: return divide(real(a, 1), add(exp(negate(a)), real(a, 1)));
    case Opcode::kMultiply: return multiply(a, b);
    case Opcode::kNegate:   return negate(a);
    case Opcode::kPower:    return pow(a, b);
    case Opcode::kRsqrt:    return divide(real(a, 1), square_root(a));
    case Opcode::kSign:     return sign(a);
    case Opcode::kSin:      return over_i(hyperbolic(times_i(a), true));
    case Opcode::kSinh:     return hyperbolic(a, true);
    case Opcode::kSqrt:     return square_root(a);
    case Opcode::kSubtract: return {a.value - b.value, a.imag - b.imag};
    case Opcode::kTan:      return over_i(tanh(times_i(a)));
    case Opcode::kTanh:     return tanh(a);
    default:                return {};
  }
  // clang-format on
}

}  // namespace
}  // namespace complex

Element apply_complex(Opcode opcode, Element lhs, Element rhs) { return complex::apply(opcode, lhs, rhs); }

}  // namespace stretto
