#include "numerics/complex_arithmetic.h"

#include <numbers>

#include "numerics/math_functions.h"

namespace stretto::complex {
namespace {

Scalar is_infinite(Scalar x) { return eq(abs(x), INFINITY); }
Scalar is_finite(Element z) { return lt(abs(z.value), INFINITY) & lt(abs(z.imag), INFINITY); }

// Brings a number to where its parts can be squared, by an even power of two.
class Rescaling {
 public:
  explicit Rescaling(Element z) : size_(greater(abs(z.value), abs(z.imag))), bias_(math::exponent_bias(z.value)) {}

  // `function` of the exponent by which the number is scaled.
  template <typename Function>
  Scalar of_exponent(Function function) const {
    const Scalar if_large = like(size_, function(-(bias_ / 2 + 9)));
    const Scalar if_small = like(size_, function((3 * bias_ + 3) / 4));
    const Scalar otherwise = select(lt(size_, math::power_of_two(-bias_ / 3)), if_small, function(0));
    return select(gt(size_, math::power_of_two(bias_ / 2 - 4)), if_large, otherwise);
  }
  Scalar apply(Scalar x) const { return x * of_exponent(math::power_of_two); }
  Element apply(Element z) const { return {apply(z.value), apply(z.imag)}; }

 private:
  Scalar size_;
  int bias_;
};

Scalar plain_modulus(Element z) { return sqrt(fma(z.value, z.value, z.imag * z.imag)); }

// Smith's method, which squares nothing.
Element plain_divide(Element a, Element b) {
  const Scalar is_steep = lt(abs(b.value), abs(b.imag));
  a = choose(is_steep, {a.imag, -a.value}, a);
  b = choose(is_steep, {b.imag, -b.value}, b);
  const Scalar ratio = b.imag / b.value;
  const Scalar divisor = b.value + b.imag * ratio;
  return {(a.value + a.imag * ratio) / divisor, (a.imag - a.value * ratio) / divisor};
}

// Which way an infinite number points, in parts of 0 and 1.
Element direction(Element z) {
  const auto part = [](Scalar x) { return times_sign(select(is_infinite(x), like(x, 1), 0), x); };
  return {part(z.value), part(z.imag)};
}

}  // namespace

Scalar has_infinity(Element z) { return is_infinite(z.value) | is_infinite(z.imag); }

Scalar is_zero(Element z) { return eq(z.value, 0) & eq(z.imag, 0); }

Element choose(Scalar condition, Element if_true, Element if_false) {
  return {select(condition, if_true.value, if_false.value), select(condition, if_true.imag, if_false.imag)};
}

// With no FMA, so that a number times its conjugate is real.
Element multiply(Element a, Element b) {
  return {a.value * b.value - a.imag * b.imag, a.value * b.imag + a.imag * b.value};
}

// Where both parts come out as NaN, infinities and zeros are recovered as in Annex G of the C standard.
Element divide(Element a, Element b) {
  const Element quotient = plain_divide(a, b);
  const Scalar by_zero = is_zero(b);
  const Scalar grows = has_infinity(a) & is_finite(b);
  const Scalar vanishes = has_infinity(b) & is_finite(a);
  const Element top = choose(grows, direction(a), a);
  const Element bottom = choose(vanishes, direction(b), b);
  const Element heading = choose(by_zero, a, multiply(top, {bottom.value, -bottom.imag}));
  const Scalar size = select(by_zero, 1 / b.value, select(grows, like(a.value, INFINITY), 0));
  const Scalar recovers = is_nan(quotient.value) & is_nan(quotient.imag) & (by_zero | grows | vanishes);
  return choose(recovers, {heading.value * size, heading.imag * size}, quotient);
}

Scalar modulus(Element z) {
  const Rescaling rescaling(z);
  const Scalar back = rescaling.of_exponent([](int exponent) { return math::power_of_two(-exponent); });
  return select(has_infinity(z), INFINITY, plain_modulus(rescaling.apply(z)) * back);
}

Scalar log_modulus(Element z, Scalar real_offset) {
  const Rescaling rescaling(z);
  const auto [x, y] = rescaling.apply(z);
  const math::TwoFloats xx = math::exact_product(x, x);
  const math::TwoFloats yy = math::exact_product(y, y);
  const math::TwoFloats sum = math::exact_sum(xx.high, yy.high);
  const Scalar low = fma(x + x, rescaling.apply(real_offset), sum.low + xx.low + yy.low);
  const Scalar log_square = math::log(sum.high) + select(is_zero(z), 0, low / sum.high);
  const Scalar back = rescaling.of_exponent([](int exponent) { return -exponent * std::numbers::ln2; });
  return select(has_infinity(z), INFINITY, fma(log_square, 0.5, back));
}

Element sign(Element z) {
  const Element scaled = Rescaling(z).apply(z);
  const Scalar size = plain_modulus(scaled);
  return choose(is_zero(z), z, {scaled.value / size, scaled.imag / size});
}

Element square_root(Element z) {
  const Rescaling rescaling(z);
  const Element scaled = rescaling.apply(z);
  const Scalar back = rescaling.of_exponent([](int exponent) { return math::power_of_two(-exponent / 2); });
  const Scalar root = sqrt((abs(scaled.value) + plain_modulus(scaled)) * 0.5) * back;
  const Scalar larger = select(has_infinity(z), INFINITY, root);
  const Scalar smaller = select(is_zero(z) | is_infinite(z.imag), abs(z.imag), abs(z.imag) / (larger + larger));
  const Scalar is_left = lt(z.value, 0);
  return {select(is_left, smaller, larger), times_sign(select(is_left, larger, smaller), z.imag)};
}

}  // namespace stretto::complex
