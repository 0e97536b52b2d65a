#include "numerics/integer_operations.h"

#include "numerics/conversions.h"
#include "numerics/scalar_operators.h"

namespace stretto {
namespace {

// x / 0 has all bits set and x % 0 is x. The least value over -1 is itself, and leaves 0.
Scalar divide(Scalar a, Scalar b, bool is_signed, bool wants_remainder) {
  const Scalar by_zero = eq(b, 0);
  const Scalar traps = is_signed ? by_zero | (eq(a, sign_bit(a.type())) & eq(b, -1)) : by_zero;
  const Scalar divisor = select(traps, 1, b);
  if (wants_remainder) {
    return select(by_zero, a, apply_op(is_signed ? ScalarOp::kSignedRem : ScalarOp::kUnsignedRem, a, divisor));
  }
  return select(by_zero, -1, apply_op(is_signed ? ScalarOp::kSignedDiv : ScalarOp::kUnsignedDiv, a, divisor));
}

// A negative exponent gives 0, unless the base is 1 or -1.
Scalar power(Scalar base, Scalar exponent, ElementType type) {
  Scalar result = like(base, 1);
  Scalar square = base;
  for (int bit = 0; bit < bit_width(type); ++bit) {
    result = result * select(ne(exponent & uint64_t{1} << bit, 0), square, 1);
    square = square * square;
  }
  return is_signed(type) ? select(lt(exponent, 0) & ne(base, 1) & ne(base, -1), 0, result) : result;
}

// Operations on the stored bits, whatever their sign.
Scalar apply_to_bits(Opcode opcode, int width, Scalar a, Scalar b) {
  switch (opcode) {
    case Opcode::kAdd:
      return a + b;
    case Opcode::kSubtract:
      return a - b;
    case Opcode::kMultiply:
      return a * b;
    case Opcode::kNegate:
      return -a;
    case Opcode::kNot:
      return ~a;
    case Opcode::kAnd:
      return a & b;
    case Opcode::kOr:
      return a | b;
    case Opcode::kXor:
      return a ^ b;
    case Opcode::kPopcount:
      return apply_op(ScalarOp::kPopcount, a);
    case Opcode::kClz:
      return apply_op(ScalarOp::kLeadingZeros, a) - (bit_width(a.type()) - width);
    case Opcode::kShiftLeft:
      return select(unsigned_lt(b, width), a << b, 0);
    case Opcode::kShiftRightLogical:
      return select(unsigned_lt(b, width), a >> b, 0);
    case Opcode::kShiftRightArithmetic: {
      const int unused = bit_width(a.type()) - width;
      return shift_right_arithmetic(a << unused, unsigned_min(b, width - 1) + unused);
    }
    default:
      return {};
  }
}

Scalar apply_to_values(Opcode opcode, ElementType type, Scalar a, Scalar b) {
  const bool has_sign = is_signed(type);
  switch (opcode) {
    case Opcode::kAbs:
      return has_sign ? signed_max(a, -a) : a;
    case Opcode::kSign:
      return has_sign ? signed_min(signed_max(a, -1), 1) : unsigned_min(a, 1);
    case Opcode::kMaximum:
      return has_sign ? signed_max(a, b) : unsigned_max(a, b);
    case Opcode::kMinimum:
      return has_sign ? signed_min(a, b) : unsigned_min(a, b);
    case Opcode::kDivide:
    case Opcode::kRemainder:
      return divide(a, b, has_sign, opcode == Opcode::kRemainder);
    case Opcode::kPower:
      return power(a, b, type);
    default:
      return {};
  }
}

Scalar apply_pred(Opcode opcode, Scalar a, Scalar b) {
  switch (opcode) {
    case Opcode::kAdd:
    case Opcode::kMaximum:
    case Opcode::kOr:
      return a | b;
    case Opcode::kMultiply:
    case Opcode::kMinimum:
    case Opcode::kAnd:
      return a & b;
    case Opcode::kSubtract:
    case Opcode::kXor:
      return a ^ b;
    case Opcode::kNot:
      return ~a;
    case Opcode::kAbs:
    case Opcode::kNegate:
    case Opcode::kSign:
      return a;
    default:
      return {};
  }
}

}  // namespace

Scalar apply_integer(Opcode opcode, ElementType type, Scalar lhs, Scalar rhs) {
  if (type == ElementType::kPred) return apply_pred(opcode, lhs, rhs);
  Scalar result = apply_to_bits(opcode, bit_width(type), lhs, rhs);
  if (!result) result = apply_to_values(opcode, type, widen(lhs, type), rhs ? widen(rhs, type) : rhs);
  return result ? narrow(result, type) : result;
}

}  // namespace stretto
