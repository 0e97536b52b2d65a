#include "numerics/math_support.h"

namespace stretto::math {
namespace {

Scalar horner(std::span<const Scalar> coefficients, Scalar x) {
  Scalar sum = coefficients.back();
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = fma(sum, x, coefficients[i]);
  return sum;
}

}  // namespace

Scalar evaluate(const Polynomial& polynomial, Scalar x) {
  std::vector<Scalar> coefficients;
  const auto take = [&](const auto& values) {
    for (const double value : values) coefficients.push_back(like(x, value));
  };
  is_f32(x) ? take(polynomial.f32) : take(polynomial.f64);
  constexpr size_t kLongestChain = 7;
  if (coefficients.size() <= kLongestChain) return horner(coefficients, x);

  // Taking terms in pairs halves the chain. The leading one, whose rounding matters, still comes last and alone.
  std::vector<Scalar> pairs;
  for (size_t i = 1; i < coefficients.size(); i += 2) {
    pairs.push_back(i + 1 < coefficients.size() ? fma(coefficients[i + 1], x, coefficients[i]) : coefficients[i]);
  }
  return fma(horner(pairs, x * x), x, coefficients[0]);
}

Nearest nearest_integer(Scalar x, double factor, int offset) {
  const double shifter = 1.5 * power_of_two(mantissa_bits(x)) + offset;
  const Scalar shifted = fma(x, factor, shifter);
  return {shifted - shifter, bits_of(shifted)};
}

Scalar from_exponent_field(Scalar bits) {
  const ScalarType type = bits.type() == ScalarType::kI32 ? ScalarType::kF32 : ScalarType::kF64;
  return bitcast(bits << stretto::mantissa_bits(type), type);
}

TwoFloats two_floats(Scalar model, const LongConstant& constant) {
  if (is_f32(model)) return {like(model, constant.f32_high), like(model, constant.f32_low)};
  return {like(model, constant.f64_high), like(model, constant.f64_low)};
}

TwoFloats exact_sum(Scalar a, Scalar b) {
  const Scalar sum = a + b;
  const Scalar from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

TwoFloats exact_ordered_sum(Scalar larger, Scalar smaller) {
  const Scalar sum = larger + smaller;
  return {sum, (larger - sum) + smaller};
}

TwoFloats exact_product(Scalar a, Scalar b) {
  const Scalar product = a * b;
  return {product, fma(a, b, -product)};
}

TwoFloats multiply(TwoFloats a, TwoFloats b) {
  const auto [high, low] = exact_product(a.high, b.high);
  return {high, fma(a.high, b.low, fma(a.low, b.high, low))};
}

TwoFloats divide(TwoFloats a, TwoFloats b) {
  const Scalar inverse = 1 / b.high;
  const Scalar quotient = a.high * inverse;
  return {quotient, fma(-quotient, b.low, fma(-quotient, b.high, a.high) + a.low) * inverse};
}

TwoFloats square_root(TwoFloats a) {
  const Scalar root = sqrt(a.high);
  return {root, (fma(-root, root, a.high) + a.low) / (root + root)};
}

Scalar unless_rarely(Scalar usual, Scalar condition, Routine routine, Scalar a, Scalar b) {
  const uint64_t number = 2 * static_cast<uint64_t>(routine) + (is_f32(a) ? 0 : 1);
  const Scalar call = a.graph->make(ScalarOp::kCall, a.type(), a, b, {}, number);
  return a.graph->make(ScalarOp::kSelectRare, a.type(), condition, call, usual);
}

}  // namespace stretto::math
