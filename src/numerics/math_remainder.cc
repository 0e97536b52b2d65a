#include "numerics/math_functions.h"

namespace stretto::math {
namespace {

// A positive f64 is mantissa * 2^(exponent - 1075).
struct Parts {
  Scalar mantissa;
  Scalar exponent;
};

Parts parts_of(Scalar x) {
  const Scalar bits = bits_of(x);
  const Scalar exponent = signed_max(bits >> 52, 1);
  return {bits - ((exponent - 1) << 52), exponent};
}

Scalar to_float(Scalar integer) { return cast(ScalarOp::kSignedToFloat, integer, ScalarType::kF64); }

// A number that equals a * b modulo m and is nearer to 0 than m. Floats estimate the quotient to within a few units,
// so what is left fits 64 bits, although the products wrap.
Scalar multiply_modulo(Scalar a, Scalar b, Scalar m) {
  const Scalar quotient = cast(ScalarOp::kFloatToSigned, to_float(a) * to_float(b) / to_float(m), ScalarType::kI64);
  return apply_op(ScalarOp::kSignedRem, a * b - quotient * m, m);
}

}  // namespace

Scalar remainder(Scalar x, Scalar y) {
  const Scalar dividend = abs(x);
  const Scalar divisor = abs(y);
  const Scalar quotient = trunc(dividend / divisor);
  // The quotient may have rounded up to an integer.
  Scalar rest = fma(-quotient, divisor, dividend);
  rest = select(lt(rest, 0), rest + divisor, rest);
  rest = select(lt(dividend, divisor), dividend, rest);
  const Scalar is_huge = ge(quotient, power_of_two(mantissa_bits(x))) & gt(divisor, 0) & lt(dividend, INFINITY);
  return times_sign(unless_rarely(rest, is_huge, Routine::kRemainder, dividend, divisor), x);
}

// The dividend is its mantissa times 2^gap of the divisor's units. That power is found by repeated squaring.
Scalar remainder_routine(Scalar x, Scalar y) {
  const Parts dividend = parts_of(x);
  const Parts divisor = parts_of(y);
  const Scalar modulus = signed_max(divisor.mantissa, 1);
  const Scalar gap = (dividend.exponent - divisor.exponent) & 2047;
  constexpr int kSquarings = 6;
  Scalar power = apply_op(ScalarOp::kSignedRem, 1 << (gap >> kSquarings), modulus);
  for (int bit = kSquarings - 1; bit >= 0; --bit) power = multiply_modulo(power, power << (gap >> bit & 1), modulus);
  Scalar rest = multiply_modulo(power, dividend.mantissa, modulus);
  rest = select(lt(rest, 0), rest + modulus, rest);
  return to_float(rest) * 0x1p-52 * from_exponent_field(divisor.exponent);
}

}  // namespace stretto::math
