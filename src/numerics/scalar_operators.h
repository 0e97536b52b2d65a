// Arithmetic on the nodes of a scalar graph. A plain number among the operands takes the type of the others.
#pragma once

#include <bit>
#include <concepts>

#include "numerics/scalar_graph.h"

namespace stretto {

constexpr int bit_width(ScalarType type) { return type == ScalarType::kBool ? 1 : 8 * byte_width(type); }
constexpr uint64_t low_bits(int count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }
constexpr uint64_t sign_bit(ScalarType type) { return uint64_t{1} << (bit_width(type) - 1); }
// The integer type of the same width.
constexpr ScalarType bits_type(ScalarType type) {
  if (!is_float(type)) return type;
  return type == ScalarType::kF32 ? ScalarType::kI32 : ScalarType::kI64;
}
// Of f32 and f64.
constexpr int mantissa_bits(ScalarType type) { return type == ScalarType::kF32 ? 23 : 52; }
constexpr int exponent_bias(ScalarType type) { return type == ScalarType::kF32 ? 127 : 1023; }

// The value of a constant float.
inline double real_value(Scalar constant) {
  const uint64_t bits = constant.node().immediate;
  if (constant.type() == ScalarType::kF64) return std::bit_cast<double>(bits);
  return std::bit_cast<float>(static_cast<uint32_t>(bits));
}

// `value` as a node of the type of `model`.
inline Scalar like(Scalar /*model*/, Scalar value) { return value; }
inline Scalar like(Scalar model, double value) { return model.graph->real(model.type(), value); }
template <std::integral T>
Scalar like(Scalar model, T value) {
  if (is_float(model.type())) return like(model, static_cast<double>(value));
  return model.graph->bits(model.type(), static_cast<uint64_t>(value));
}

template <typename... T>
concept AnyScalar = (std::same_as<T, Scalar> || ...);

template <typename First, typename... Rest>
Scalar first_scalar(First first, Rest... rest) {
  if constexpr (std::same_as<First, Scalar>) {
    return first;
  } else {
    return first_scalar(rest...);
  }
}

// Makes the constants in order, whatever order the compiler gives to arguments.
template <typename... T>
Scalar apply_op(ScalarOp op, T... operands) {
  const Scalar model = first_scalar(operands...);
  const std::array<Scalar, 3> nodes = {like(model, operands)...};
  const bool compares = op >= ScalarOp::kEq && op <= ScalarOp::kUnsignedLe;
  return model.graph->make(op, compares ? ScalarType::kBool : model.type(), nodes[0], nodes[1], nodes[2]);
}

#define STRETTO_BINARY(name, op)         \
  template <typename A, typename B>      \
    requires AnyScalar<A, B>             \
  Scalar name(A a, B b) {                \
    return apply_op(ScalarOp::op, a, b); \
  }
STRETTO_BINARY(operator+, kAdd)
STRETTO_BINARY(operator-, kSub)
STRETTO_BINARY(operator*, kMul)
STRETTO_BINARY(operator/, kDiv)
STRETTO_BINARY(operator&, kAnd)
STRETTO_BINARY(operator|, kOr)
STRETTO_BINARY(operator^, kXor)
STRETTO_BINARY(operator<<, kShiftLeft)
STRETTO_BINARY(operator>>, kShiftRightLogical)
STRETTO_BINARY(shift_right_arithmetic, kShiftRightArithmetic)
STRETTO_BINARY(lesser, kLesser)  // the second operand if either is NaN, as is the next
STRETTO_BINARY(greater, kGreater)
STRETTO_BINARY(signed_min, kSignedMin)
STRETTO_BINARY(signed_max, kSignedMax)
STRETTO_BINARY(unsigned_min, kUnsignedMin)
STRETTO_BINARY(unsigned_max, kUnsignedMax)
STRETTO_BINARY(eq, kEq)
STRETTO_BINARY(ne, kNe)
STRETTO_BINARY(lt, kLt)
STRETTO_BINARY(le, kLe)
STRETTO_BINARY(unsigned_lt, kUnsignedLt)
STRETTO_BINARY(unsigned_le, kUnsignedLe)
#undef STRETTO_BINARY

template <typename B>
Scalar gt(Scalar a, B b) {
  return lt(b, a);
}
template <typename B>
Scalar ge(Scalar a, B b) {
  return le(b, a);
}

template <typename A, typename B, typename C>
  requires AnyScalar<A, B, C>
Scalar fma(A a, B b, C c) {
  return apply_op(ScalarOp::kFma, a, b, c);
}

template <typename A, typename B>
  requires AnyScalar<A, B>
Scalar select(Scalar condition, A if_true, B if_false) {
  const Scalar model = first_scalar(if_true, if_false);
  const Scalar chosen = like(model, if_true);
  return model.graph->make(ScalarOp::kSelect, model.type(), condition, chosen, like(model, if_false));
}

inline Scalar operator-(Scalar a) { return is_float(a.type()) ? apply_op(ScalarOp::kNeg, a) : 0 - a; }
inline Scalar operator~(Scalar a) { return a ^ -1; }  // of a bool too
inline Scalar abs(Scalar a) { return apply_op(ScalarOp::kAbs, a); }
inline Scalar sqrt(Scalar a) { return apply_op(ScalarOp::kSqrt, a); }
inline Scalar floor(Scalar a) { return apply_op(ScalarOp::kFloor, a); }
inline Scalar trunc(Scalar a) { return apply_op(ScalarOp::kTrunc, a); }
inline Scalar round_even(Scalar a) { return apply_op(ScalarOp::kRoundEven, a); }

inline Scalar cast(ScalarOp conversion, Scalar a, ScalarType type) { return a.graph->make(conversion, type, a); }
inline Scalar bitcast(Scalar a, ScalarType type) { return cast(ScalarOp::kBitcast, a, type); }
inline Scalar bits_of(Scalar a) { return bitcast(a, bits_type(a.type())); }
inline Scalar to_f32(Scalar a) { return cast(ScalarOp::kFloatToFloat, a, ScalarType::kF32); }
inline Scalar to_f64(Scalar a) { return cast(ScalarOp::kFloatToFloat, a, ScalarType::kF64); }
// Extends or truncates an integer.
inline Scalar resize(Scalar a, ScalarType type, bool is_signed = false) {
  if (bit_width(type) < bit_width(a.type())) return cast(ScalarOp::kTruncate, a, type);
  return cast(is_signed ? ScalarOp::kSignExtend : ScalarOp::kZeroExtend, a, type);
}

inline Scalar is_nan(Scalar a) { return ne(a, a); }
inline Scalar sign_bit_of(Scalar a) { return bits_of(a) & sign_bit(a.type()); }
inline Scalar has_sign_bit(Scalar a) { return lt(bits_of(a), 0); }
// `value`, negated if `sign` has its sign bit set.
inline Scalar times_sign(Scalar value, Scalar sign) {
  return bitcast(bits_of(value) ^ sign_bit_of(sign), value.type());
}

}  // namespace stretto
