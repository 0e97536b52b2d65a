#include "numerics/float_operations.h"

#include <cmath>

#include "ir/float_format.h"
#include "numerics/conversions.h"
#include "numerics/math_functions.h"
#include "numerics/scalar_operators.h"

namespace stretto {
namespace {

Scalar round_away(Scalar x) {
  const double just_under_half = 0.5 - std::ldexp(1.0, -2 - mantissa_bits(x.type()));
  return trunc(x + times_sign(like(x, just_under_half), x));
}

// Operations whose result is as short as their operands.
Scalar apply_exact(Opcode opcode, Scalar a, Scalar b) {
  switch (opcode) {
    case Opcode::kAbs:
      return abs(a);
    case Opcode::kNegate:
      return -a;
    case Opcode::kSign:
      return select(gt(abs(a), 0), times_sign(like(a, 1), a), a);
    case Opcode::kFloor:
      return floor(a);
    case Opcode::kCeil:
      return apply_op(ScalarOp::kCeil, a);
    case Opcode::kRoundEven:
      return round_even(a);
    case Opcode::kRoundAway:
      return round_away(a);
    case Opcode::kMaximum:
      return maximum(a, b);
    case Opcode::kMinimum:
      return minimum(a, b);
    default:
      return {};
  }
}

// f32 has more than twice the digits of any narrow float, so for these, rounding twice is rounding once.
Scalar apply_basic(Opcode opcode, Scalar a, Scalar b) {
  switch (opcode) {
    case Opcode::kAdd:
      return a + b;
    case Opcode::kSubtract:
      return a - b;
    case Opcode::kMultiply:
      return a * b;
    case Opcode::kDivide:
      return a / b;
    case Opcode::kSqrt:
      return sqrt(a);
    default:
      return {};
  }
}

bool is_constant_number(Scalar a) { return a.is_constant() && !std::isnan(real_value(a)); }

}  // namespace

// `greater` gives its second operand for a NaN or a tie, so its two orders differ only there. Adding a trace of
// one to the other changes no number, passes a NaN on, and turns -0 and +0 into +0.
Scalar maximum(Scalar a, Scalar b) {
  if (is_constant_number(a)) std::swap(a, b);
  if (!is_constant_number(b)) return fma(greater(b, a), 0x1p-60, greater(a, b));
  if (real_value(b) == -INFINITY) return a;
  return b.node().immediate == 0 ? greater(b, a) + 0 : greater(b, a);
}

// Likewise: an or of the bits passes a NaN on, and turns -0 and +0 into -0.
Scalar minimum(Scalar a, Scalar b) {
  if (is_constant_number(a)) std::swap(a, b);
  if (is_constant_number(b) && b.node().immediate != sign_bit(b.type())) {
    return real_value(b) == INFINITY ? a : lesser(b, a);
  }
  return bitcast(bits_of(lesser(b, a)) | bits_of(lesser(a, b)), a.type());
}

Scalar apply_float(Opcode opcode, ElementType type, Scalar lhs, Scalar rhs) {
  const Scalar a = widen(lhs, type);
  const Scalar b = rhs ? widen(rhs, type) : rhs;
  if (const Scalar result = apply_exact(opcode, a, b)) return narrow(result, type, Known::kExact);
  if (const Scalar result = apply_basic(opcode, a, b)) return narrow(result, type, Known::kShortNan);
  const Scalar result = math::apply(opcode, a, b);
  return result ? narrow(result, type) : result;
}

// As in XLA, the reduced format has infinities and no subnormals.
Scalar reduce_precision(Scalar stored, ElementType type, Precision precision) {
  const FloatFormat format = float_format(type);
  const bool cuts_mantissa = precision.mantissa_bits < format.mantissa_bits;
  const bool cuts_exponent = precision.exponent_bits < format.exponent_bits;
  if (!cuts_mantissa && !cuts_exponent) return stored;

  const Scalar value = widen(stored, type);
  Scalar magnitude = abs(value);
  if (cuts_mantissa) {
    // An f16 or smaller rounds its own subnormals at a fixed place.
    const bool is_stored_as_bits = is_narrow_float(type) && format.has_sign();
    Scalar bits = is_stored_as_bits ? stored & (format.sign_bit() - 1) : bits_of(magnitude);
    const int dropped = format.mantissa_bits - precision.mantissa_bits;
    bits = (bits + low_bits(dropped - 1) + (bits >> dropped & 1)) & ~low_bits(dropped);
    if (is_stored_as_bits) {
      magnitude = select(unsigned_le(bits, format.max_finite_bits()), widen(bits, type), INFINITY);
    } else {
      magnitude = bitcast(bits, value.type());
    }
  }
  if (cuts_exponent) {
    const int bias = (1 << (precision.exponent_bits - 1)) - 1;
    magnitude = select(ge(magnitude, std::ldexp(1.0, bias + 1)), INFINITY, magnitude);
    magnitude = select(lt(magnitude, std::ldexp(1.0, 1 - bias)), 0, magnitude);
  }
  return narrow(select(is_nan(value), value, times_sign(magnitude, value)), type, Known::kExact);
}

}  // namespace stretto
