#include "random/kinds.h"

namespace stretto::random {
namespace {

using enum Opcode;
using enum Direction;

Value any_integer(Scope& scope) {
  Value value = scope.any();
  if (is_integer(value->shape.type)) return value;
  const ElementType type = scope.some_type();
  Value spread = scope.with_number(kMultiply, scope.convert(value, ElementType::kF32), 50);
  return scope.convert(spread, is_integer(type) ? type : ElementType::kS32);
}

Value applied_either_way(Scope& scope, Opcode opcode, Value value) {
  Value other = scope.random.percent(25) ? scope.small_constant(value->shape) : scope.like(value->shape);
  return scope.random.percent(30) ? scope.binary(opcode, other, value) : scope.binary(opcode, value, other);
}

Value positive(Scope& scope, Value value) { return scope.with_number(kAdd, scope.unary(kAbs, value), 1); }

Value between_minus_one_and_one(Scope& scope, Value value) {
  return scope.binary(kDivide, value, positive(scope, value));
}

// Mostly brings `value` to where the function is finite.
Value into_domain(Scope& scope, Opcode function, Value value) {
  if (scope.random.percent(8)) return value;
  if (contains(std::array{kLog, kLog1p, kSqrt, kRsqrt, kAcosh}, function)) return positive(scope, value);
  if (contains(std::array{kAcos, kAsin, kAtanh}, function)) return between_minus_one_and_one(scope, value);
  if (!contains(std::array{kExp, kExpm1, kSinh, kCosh}, function)) return value;
  return scope.make(kClamp, {scope.full(value->shape, -6), value, scope.full(value->shape, 3)});
}

Values arithmetic(Scope& scope) {
  Value value = scope.any();
  for (int64_t links = scope.random.between(1, 3); links > 0; --links) {
    value = applied_either_way(scope, arithmetic_on(scope.random, value->shape.type), value);
  }
  return {value};
}

Values simple_unary(Scope& scope) {
  Value value = scope.any_real();
  const ElementType type = value->shape.type;
  if (type == ElementType::kPred) return {scope.unary(kNot, value)};
  Random& random = scope.random;
  if (is_integer(type)) return {scope.unary(random.one_of({kAbs, kNegate, kSign, kNot, kClz, kPopcount}), value)};
  return {scope.unary(
      random.one_of({kAbs, kAbs, kNegate, kNegate, kSign, kCeil, kFloor, kRoundAway, kRoundEven, kIsFinite, kCopy}),
      value)};
}

Values math_function(Scope& scope) {
  Random& random = scope.random;
  const Opcode function =
      random.percent(60)
          ? random.one_of({kExp, kLog, kTanh, kSqrt, kRsqrt, kLogistic, kSin, kCos})
          : random.one_of({kAcos, kAcosh, kAsin, kAsinh, kAtanh, kCbrt, kCosh, kErf, kExpm1, kLog1p, kSinh, kTan});
  Value value = scope.any_float();
  // Huge angles take a path of their own.
  if (contains(std::array{kSin, kCos, kTan}, function) && bit_width(value->shape.type) >= 32 && random.percent(20)) {
    value = scope.with_number(kMultiply, value, random.one_of({1e3, 1e5, 1e12}));
  }
  return {scope.unary(function, into_domain(scope, function, value))};
}

Values division_or_power(Scope& scope) {
  Value value = scope.any_real();
  const Shape& shape = value->shape;
  if (shape.type == ElementType::kPred) return {};
  const Opcode opcode = scope.random.one_of({kDivide, kDivide, kDivide, kRemainder, kPower, kAtan2});
  if (is_integer(shape.type)) return {applied_either_way(scope, opcode == kAtan2 ? kRemainder : opcode, value)};
  if (opcode == kAtan2 || scope.random.percent(20)) return {applied_either_way(scope, opcode, value)};
  if (opcode != kPower) return {scope.binary(opcode, value, positive(scope, scope.like(shape)))};
  return {scope.binary(kPower, positive(scope, value), between_minus_one_and_one(scope, scope.like(shape)))};
}

Values bitwise(Scope& scope) {
  Value value = any_integer(scope);
  if (scope.random.percent(40)) return {applied_either_way(scope, scope.random.one_of({kAnd, kOr, kXor}), value)};
  Value counts = scope.random.percent(50) ? scope.small_constant(value->shape)
                                          : scope.indices(value->shape, bit_width(value->shape.type));
  return {scope.binary(scope.random.one_of({kShiftLeft, kShiftRightArithmetic, kShiftRightLogical}), value, counts)};
}

Value comparison_with(Scope& scope, Value lhs) {
  Value rhs = scope.random.percent(30) ? scope.small_constant(lhs->shape) : scope.like(lhs->shape);
  const Direction direction = scope.random.one_of({kEq, kNe, kLt, kLt, kLe, kGt, kGt, kGe});
  if (!is_float(lhs->shape.type) || scope.random.percent(90)) return scope.compare(direction, lhs, rhs);
  return scope.make(kCompare, {scope.without_nans(lhs), scope.without_nans(rhs)}, Comparison{direction, true});
}

Values comparison(Scope& scope) { return {comparison_with(scope, scope.any_real())}; }

Values selection(Scope& scope) {
  Value value = scope.any();
  Value tested = scope.like({scope.some_type(), value->shape.dims});
  if (is_complex(tested->shape.type)) tested = scope.unary(kReal, tested);
  Value condition = tested->shape.type == ElementType::kPred ? tested : comparison_with(scope, tested);
  Value other = scope.random.percent(30) ? scope.small_constant(value->shape) : scope.like(value->shape);
  return {scope.random.percent(50) ? scope.select(condition, value, other) : scope.select(condition, other, value)};
}

Values clamp(Scope& scope) {
  Value value = scope.any_real();
  return {scope.make(kClamp, {scope.small_constant(value->shape), value, scope.like(value->shape)})};
}

Values conversion(Scope& scope) {
  Value value = scope.any();
  Value converted = scope.as_type(value, random_type(scope.random));
  // There and back must not be simplified away.
  return {scope.random.percent(30) ? scope.as_type(converted, value->shape.type) : converted};
}

Values bitcast(Scope& scope) {
  Value value = scope.any_real();
  const ElementType from = value->shape.type;
  if (from == ElementType::kPred) return {};
  for (int tries = 0; tries < 30; ++tries) {
    const ElementType to = random_type(scope.random);
    if (to == from || bit_width(to) != bit_width(from)) continue;
    return {scope.bitcast(scope.without_nans(value), to)};
  }
  return {};
}

Values reduced_precision(Scope& scope) {
  const Precision precision{scope.random.one_of({3, 5, 8, 11}), scope.random.one_of({1, 3, 7, 10, 23})};
  return {scope.make(kReducePrecision, {scope.any_float()}, precision)};
}

Values complex_math(Scope& scope) {
  Value value = scope.any();
  if (!is_complex(value->shape.type)) {
    Value real = scope.convert(value, value->shape.type == ElementType::kF64 ? ElementType::kF64 : ElementType::kF32);
    value = scope.binary(kComplex, real, scope.like(real->shape));
  }
  // The sign of a NaN in one part can choose the sign of an infinity or a zero in the other.
  value = scope.without_nans(value);
  if (scope.random.percent(30)) {
    Value other = scope.without_nans(scope.like(value->shape));
    return {scope.binary(scope.random.one_of({kDivide, kDivide, kMultiply, kPower}), value, other)};
  }
  return {scope.unary(scope.random.one_of({kAbs, kReal, kImag, kNegate, kSign, kExp, kExpm1, kLog, kLog1p, kSqrt,
                                           kRsqrt, kSin, kCos, kTan, kTanh, kLogistic}),
                      value)};
}

Values random_bits(Scope& scope) {
  using enum ElementType;
  using enum Generator::Algorithm;
  Value state = scope.fresh({kU64, {scope.random.one_of({2, 2, 3})}});
  const Generator generator{state->shape.dims[0] == 3 ? kPhilox : scope.random.one_of({kDefault, kThreeFry, kPhilox})};
  const Shape bits{scope.random.one_of({kU32, kU32, kU64, kU16, kU8}), scope.some_dims(scope.random.between(0, 3))};
  return scope.results(scope.make(kRngBitGenerator, Shape::of_results({state->shape, bits}), {state}, generator));
}

}  // namespace

Opcode arithmetic_on(Random& random, ElementType type) {
  if (type == ElementType::kPred) return random.one_of({kAnd, kOr, kXor, kXor});
  if (is_complex(type)) return random.one_of({kAdd, kSubtract, kMultiply});
  return random.one_of({kAdd, kAdd, kAdd, kSubtract, kSubtract, kMultiply, kMultiply, kMultiply, kMaximum, kMinimum});
}

std::vector<Kind> elementwise_kinds() {
  return {{"arithmetic", 140, arithmetic},
          {"unary", 25, simple_unary},
          {"math", 45, math_function},
          {"division", 25, division_or_power},
          {"bitwise", 15, bitwise},
          {"compare", 10, comparison},
          {"select", 35, selection},
          {"clamp", 6, clamp},
          {"convert", 25, conversion},
          {"bitcast", 6, bitcast},
          {"reduce-precision", 3, reduced_precision},
          {"complex", 6, complex_math},
          {"random-bits", 3, random_bits}};
}

}  // namespace stretto::random
