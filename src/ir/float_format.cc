#include "ir/float_format.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace stretto {
namespace {

using Specials = FloatFormat::Specials;

constexpr int kDoubleMantissaBits = 52;
constexpr int kDoubleBias = 1023;

constexpr uint64_t low_bits(int count) { return (uint64_t{1} << count) - 1; }

uint64_t shift_right_to_even(uint64_t value, int count) {
  if (count > kDoubleMantissaBits + 1) return 0;
  return (value + low_bits(count - 1) + ((value >> count) & 1)) >> count;
}

// The bits of a double without its sign, rounded as if the format's exponent had no upper bound.
uint64_t round_magnitude(uint64_t bits, const FloatFormat& format) {
  const int exponent = static_cast<int>(bits >> kDoubleMantissaBits) - kDoubleBias + format.bias;
  const uint64_t significand = (bits & low_bits(kDoubleMantissaBits)) | (uint64_t{1} << kDoubleMantissaBits);
  const int dropped = kDoubleMantissaBits - format.mantissa_bits;
  if (format.specials == Specials::kUnsignedNan) {
    return exponent < 0 ? 0 : exponent + shift_right_to_even(significand, dropped) - 1;
  }
  if (exponent < 1) return shift_right_to_even(significand, dropped + 1 - exponent);
  return (static_cast<uint64_t>(exponent - 1) << format.mantissa_bits) + shift_right_to_even(significand, dropped);
}

}  // namespace

FloatFormat float_format(ElementType type) {
  // clang-format off
  switch (type) {
    case ElementType::kF4E2M1FN:      return {2, 1, 1, Specials::kNone};
    case ElementType::kF8E3M4:        return {3, 4, 3, Specials::kIeee};
    case ElementType::kF8E4M3:        return {4, 3, 7, Specials::kIeee};
    case ElementType::kF8E4M3FN:      return {4, 3, 7, Specials::kAllOnesNan};
    case ElementType::kF8E4M3FNUZ:    return {4, 3, 8, Specials::kNegativeZeroNan};
    case ElementType::kF8E4M3B11FNUZ: return {4, 3, 11, Specials::kNegativeZeroNan};
    case ElementType::kF8E5M2:        return {5, 2, 15, Specials::kIeee};
    case ElementType::kF8E5M2FNUZ:    return {5, 2, 16, Specials::kNegativeZeroNan};
    case ElementType::kF8E8M0FNU:     return {8, 0, 127, Specials::kUnsignedNan};
    case ElementType::kF16:           return {5, 10, 15, Specials::kIeee};
    case ElementType::kBF16:          return {8, 7, 127, Specials::kIeee};
    case ElementType::kF32:           return {8, 23, 127, Specials::kIeee};
    case ElementType::kF64:           return {11, 52, 1023, Specials::kIeee};
    default: fail(ErrorCode::kInvalidArgument, "{} is not a floating-point type", name_of(type));
  }
  // clang-format on
}

uint64_t FloatFormat::max_finite_bits() const {
  const uint64_t all_ones = low_bits(exponent_bits + mantissa_bits);
  if (has_infinity()) return all_ones - (uint64_t{1} << mantissa_bits);
  return specials == Specials::kAllOnesNan || specials == Specials::kUnsignedNan ? all_ones - 1 : all_ones;
}

uint64_t FloatFormat::nan_bits() const {
  return max_finite_bits() + 1 + (has_infinity() ? uint64_t{1} << (mantissa_bits - 1) : 0);
}

uint64_t FloatFormat::overflow_bits() const { return max_finite_bits() + (has_nan() ? 1 : 0); }

uint64_t encode_float(double value, ElementType type) {
  const auto bits = std::bit_cast<uint64_t>(value);
  if (type == ElementType::kF64) return bits;
  const FloatFormat format = float_format(type);
  const uint64_t sign = std::signbit(value) ? format.sign_bit() : 0;
  if (std::isnan(value)) return sign | format.nan_bits();
  if (!format.has_sign() && (bits == 0 || std::signbit(value))) return format.nan_bits();
  const uint64_t magnitude = std::min(round_magnitude(bits & low_bits(63), format), format.overflow_bits());
  return magnitude == 0 && format.specials == Specials::kNegativeZeroNan ? 0 : sign | magnitude;
}

double decode_float(uint64_t bits, ElementType type) {
  if (type == ElementType::kF64) return std::bit_cast<double>(bits);
  const FloatFormat format = float_format(type);
  const double sign = (bits & format.sign_bit()) != 0 ? -1 : 1;
  const uint64_t magnitude = bits & low_bits(format.exponent_bits + format.mantissa_bits);
  const double nan = std::numeric_limits<double>::quiet_NaN();
  if (format.specials == Specials::kNegativeZeroNan && bits == format.nan_bits()) return nan;
  if (format.has_infinity() && magnitude == format.overflow_bits()) return sign * HUGE_VAL;
  if (magnitude > format.max_finite_bits()) return std::copysign(nan, sign);
  const int exponent = static_cast<int>(magnitude >> format.mantissa_bits);
  const bool subnormal = exponent == 0 && format.has_sign();
  const uint64_t leading_one = subnormal ? 0 : uint64_t{1} << format.mantissa_bits;
  const auto significand = static_cast<double>(leading_one | (magnitude & low_bits(format.mantissa_bits)));
  return sign * std::ldexp(significand, (subnormal ? 1 : exponent) - format.bias - format.mantissa_bits);
}

}  // namespace stretto
