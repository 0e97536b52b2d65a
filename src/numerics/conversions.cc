#include "numerics/conversions.h"

#include <cmath>
#include <limits>

#include "ir/float_format.h"
#include "numerics/scalar_operators.h"

namespace stretto {
namespace {

using enum ScalarType;
using Specials = FloatFormat::Specials;

constexpr uint32_t kF32Infinity = 0x7f800000;
constexpr uint32_t kF32Nan = 0x7fc00000;
constexpr uint32_t kF32LeastPower = 0x00400000;  // 2^-127, the least f8e8m0fnu

// Drops `count` bits to nearest, ties to even, leaving the result to be shifted or masked.
Scalar add_rounding(Scalar bits, int count) { return bits + low_bits(count - 1) + (bits >> count & 1); }

Scalar widen_bf16(Scalar stored) {
  if (const Scalar known = stored.graph->widened(stored)) return known;
  return bitcast(resize(stored, kI32) << 16, kF32);
}

Scalar narrow_bf16(Scalar value, Known known) {
  Scalar bits = bits_of(value);
  if (known != Known::kExact) {
    bits = add_rounding(bits, 16);
    if (known == Known::kNothing) bits = select(is_nan(value), kF32Nan, bits);
    value = bitcast(bits & 0xffff0000, kF32);
  }
  const Scalar stored = resize(bits >> 16, kI16);
  stored.graph->note_widened(stored, value);
  return stored;
}

// The f32 whose last place is worth as much as the last place of the format's subnormals.
double subnormal_anchor(const FloatFormat& format) { return std::ldexp(1.0, 24 - format.bias - format.mantissa_bits); }

Scalar widen_small(Scalar stored, const FloatFormat& format) {
  const Scalar bits = resize(stored, kI32);
  if (format.specials == Specials::kUnsignedNan) {
    return bitcast(select(eq(bits, format.nan_bits()), kF32Nan, unsigned_max(bits << 23, kF32LeastPower)), kF32);
  }
  const int width = format.exponent_bits + format.mantissa_bits;
  const Scalar magnitude = bits & low_bits(width);
  const Scalar normal = (magnitude << (23 - format.mantissa_bits)) + ((127 - format.bias) << 23);
  const Scalar anchor = stored.graph->real(kF32, subnormal_anchor(format));
  const Scalar subnormal = bits_of(bitcast(magnitude + bits_of(anchor), kF32) - anchor);
  Scalar result = select(lt(magnitude, 1 << format.mantissa_bits), subnormal, normal);
  if (format.specials == Specials::kNegativeZeroNan) {
    result = select(eq(bits, format.nan_bits()), kF32Nan, result);
  } else if (format.has_nan()) {
    result = select(gt(magnitude, format.max_finite_bits()), kF32Nan, result);
    if (format.has_infinity()) result = select(eq(magnitude, format.overflow_bits()), kF32Infinity, result);
  }
  return bitcast(result | (bits >> width) << 31, kF32);
}

Scalar narrow_power_of_two(Scalar value, const FloatFormat& format) {
  const Scalar bits = bits_of(value);
  const Scalar rounded = select(lt(bits, kF32LeastPower * 3 / 2), 0, (bits + (1 << 22)) >> 23);
  return resize(select(unsigned_lt(bits - 1, kF32Infinity), rounded, format.nan_bits()), kI8);
}

Scalar narrow_small(Scalar value, const FloatFormat& format) {
  if (format.specials == Specials::kUnsignedNan) return narrow_power_of_two(value, format);
  const Scalar magnitude = abs(value);
  const int dropped = 23 - format.mantissa_bits;
  const Scalar normal = add_rounding(bits_of(magnitude) - ((127 - format.bias) << 23), dropped) >> dropped;
  const Scalar anchor = like(value, subnormal_anchor(format));
  const Scalar subnormal = bits_of(magnitude + anchor) - bits_of(anchor);
  Scalar result = select(lt(magnitude, std::ldexp(1.0, 1 - format.bias)), subnormal, normal);
  result = select(gt(result, format.max_finite_bits()), format.overflow_bits(), result);
  Scalar sign = (bits_of(value) >> 31) << (format.exponent_bits + format.mantissa_bits);
  if (format.specials == Specials::kNegativeZeroNan) sign = select(eq(result, 0), 0, sign);
  const Scalar nan = like(result, format.nan_bits());
  return resize(select(is_nan(value), nan, result) | sign, kI8);
}

// An inexact result gets an odd last bit, so that rounding it again is the same as rounding once.
Scalar to_f32_rounding_to_odd(Scalar value) {
  const Scalar nearest = to_f32(value);
  const Scalar back = to_f64(nearest);
  const Scalar towards_zero = bits_of(nearest) - resize(gt(abs(back), abs(value)), kI32);
  return bitcast(towards_zero | resize(ne(back, value), kI32), kF32);
}

// Likewise for an i32 or i64, to the float of its width.
Scalar to_float_rounding_to_odd(Scalar value, bool is_signed) {
  const ScalarType type = value.type() == kI32 ? kF32 : kF64;
  const int digits = mantissa_bits(type) + 1;
  const uint64_t excess = low_bits(bit_width(type) - digits);
  const uint64_t limit = uint64_t{1} << digits;
  const Scalar fits = is_signed ? unsigned_lt(value + limit, 2 * limit) : unsigned_lt(value, limit);
  const Scalar odd = (value | ((value & excess) + excess)) & ~excess;
  return cast(is_signed ? ScalarOp::kSignedToFloat : ScalarOp::kUnsignedToFloat, select(fits, value, odd), type);
}

Scalar float_to_float(Scalar value, ElementType to) {
  if (!is_narrow_float(to)) return cast(ScalarOp::kFloatToFloat, value, scalar_type(to));
  return narrow(value.type() == kF64 ? to_f32_rounding_to_odd(value) : value, to);
}

Scalar integer_to_float(Scalar value, bool is_signed, ElementType to) {
  if (bit_width(value.type()) < 32) {
    value = resize(value, kI32, is_signed);
    is_signed = true;
  } else if (is_narrow_float(to)) {
    return float_to_float(to_float_rounding_to_odd(value, is_signed), to);
  }
  const ScalarOp op = is_signed ? ScalarOp::kSignedToFloat : ScalarOp::kUnsignedToFloat;
  return narrow(cast(op, value, to == ElementType::kF64 ? kF64 : kF32), to, Known::kShortNan);
}

Scalar float_to_integer(Scalar value, ElementType to) {
  const int digits = bit_width(to) - (is_signed(to) ? 1 : 0);
  const double end = std::ldexp(1.0, digits);
  const ScalarType carrier = bit_width(to) <= 32 ? kI32 : kI64;
  const ScalarOp op = digits == bit_width(carrier) ? ScalarOp::kFloatToUnsigned : ScalarOp::kFloatToSigned;
  // NaN becomes 0 in either branch.
  const Scalar low = is_signed(to) ? greater(select(is_nan(value), 0, value), -end) : greater(value, 0);
  // The conversion never sees a value out of range, whose result LLVM would treat as poison.
  const int float_digits = mantissa_bits(value.type()) + 1;
  const double last = end - std::ldexp(1.0, std::max(0, digits - float_digits));
  Scalar result = cast(op, lesser(low, last), carrier);
  if (digits > float_digits) result = select(ge(value, end), low_bits(digits), result);
  return narrow(resize(result, scalar_type(to)), to);
}

Scalar convert_real(Scalar stored, ElementType from, ElementType to) {
  if (from == to) return stored;
  const Scalar value = widen(stored, from);
  if (to == ElementType::kPred) return ne(value, 0);
  if (from == ElementType::kPred && is_float(to)) {
    const Scalar one = value.graph->bits(scalar_type(to), encode_float(1, to));
    return select(value, one, value.graph->bits(scalar_type(to), encode_float(0, to)));
  }
  if (is_float(from)) return is_float(to) ? float_to_float(value, to) : float_to_integer(value, to);
  if (is_float(to)) return integer_to_float(value, is_signed(from), to);
  return narrow(resize(value, scalar_type(to), is_signed(from)), to);
}

}  // namespace

Scalar widen(Scalar stored, ElementType type) {
  if (type == ElementType::kBF16) return widen_bf16(stored);
  if (type == ElementType::kF16) return cast(ScalarOp::kHalfToFloat, stored, kF32);
  if (is_narrow_float(type)) return widen_small(stored, float_format(type));
  if (!is_signed(type) || bit_width(type) >= 8) return stored;
  const int sign = 1 << (bit_width(type) - 1);
  return (stored ^ sign) - sign;
}

Scalar narrow(Scalar value, ElementType type, Known known) {
  if (type == ElementType::kBF16) return narrow_bf16(value, known);
  if (type == ElementType::kF16) return cast(ScalarOp::kFloatToHalf, value, kI16);
  if (is_narrow_float(type)) return narrow_small(value, float_format(type));
  return is_integer(type) ? value & low_bits(bit_width(type)) : value;
}

// As in StableHLO, a complex number gives its real part to any other type, pred included.
Element convert(Element element, ElementType from, ElementType to) {
  const Scalar real = convert_real(element.value, part_type(from), part_type(to));
  if (!is_complex(to)) return {real};
  return {real, is_complex(from) ? convert_real(element.imag, part_type(from), part_type(to)) : like(real, 0)};
}

}  // namespace stretto
