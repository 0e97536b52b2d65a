#include <cmath>

#include "passes/equivalence.h"
#include "passes/patterns.h"
#include "passes/simplify_rules.h"

namespace stretto {
namespace {

Value without_unit_dims(Builder& builder, const Instruction& instruction) {
  Values operands;
  for (Value operand : instruction.operands) operands.push_back(squeeze(builder, operand));
  const Dims dims = operands[0]->shape.dims;
  return builder.reshape(repeat_on(builder, instruction, std::move(operands), dims), instruction.shape.dims);
}

// Computes only along the dimensions in which some operand varies, and broadcasts afterwards.
Value before_broadcast(Builder& builder, const Instruction& instruction) {
  Dims varying;
  for (Value operand : instruction.operands) {
    if (!operand->is(Opcode::kBroadcast)) return nullptr;
    varying = joined(std::move(varying), operand->dimensions());
  }
  const int64_t rank = instruction.shape.rank();
  varying = other_dims(rank, other_dims(rank, varying));
  if (std::ssize(varying) == rank) return nullptr;
  const Dims dims = pick(instruction.shape.dims, varying);
  Values operands;
  for (Value operand : instruction.operands) {
    operands.push_back(builder.broadcast(operand->operands[0], dims, renumbered(operand->dimensions(), varying)));
  }
  return builder.broadcast(repeat_on(builder, instruction, std::move(operands), dims), instruction.shape.dims, varying);
}

// Whether a conversion changes no value.
bool is_widening(ElementType from, ElementType to) {
  if (has_range(from) && has_range(to)) return range_of_type(from).within(range_of_type(to));
  return is_float(from) && is_float(to) && !is_narrow_float(to) && bit_width(from) < bit_width(to);
}

Value simplify_convert(Builder& builder, Value operand, ElementType type) {
  if (operand->shape.type == type) return operand;
  if (!operand->is(Opcode::kConvert)) return nullptr;
  Value source = operand->operands[0];
  const ElementType from = source->shape.type;
  if (!is_widening(from, operand->shape.type)) return nullptr;
  const bool direct = type == from || (has_range(from) && has_range(type)) || is_widening(from, type);
  return direct ? builder.convert(source, type) : nullptr;
}

Value simplify_unary(Builder& builder, const Instruction& instruction) {
  Value operand = instruction.operands[0];
  const ElementType type = instruction.shape.type;
  switch (instruction.opcode) {
    case Opcode::kCopy:
      return operand;
    case Opcode::kConvert:
      return simplify_convert(builder, operand, type);
    case Opcode::kBitcastConvert:
      if (operand->is(Opcode::kBitcastConvert)) return builder.bitcast(operand->operands[0], type);
      return operand->shape.type == type ? operand : nullptr;
    case Opcode::kNegate:
    case Opcode::kNot:
      return operand->is(instruction.opcode) && type != ElementType::kF8E8M0FNU ? operand->operands[0] : nullptr;
    case Opcode::kReal:
      if (operand->is(Opcode::kComplex)) return operand->operands[0];
      return operand->shape.type == type ? operand : nullptr;
    case Opcode::kImag:
      return operand->is(Opcode::kComplex) ? operand->operands[1] : nullptr;
    default:
      return nullptr;
  }
}

// Both the divisor and its reciprocal must be normal, which this range is in f32, f64 and bf16.
Value multiply_by_reciprocal(Builder& builder, Value dividend, Value divisor) {
  constexpr int kMaxExponent = 100;
  const ElementType type = divisor->shape.type;
  if (is_narrow_float(type) && type != ElementType::kBF16) return nullptr;
  const std::optional<double> value = float_splat_of(divisor);
  int exponent = 0;
  if (!value || std::abs(std::frexp(*value, &exponent)) != 0.5 || std::abs(exponent) > kMaxExponent) return nullptr;
  return builder.binary(Opcode::kMultiply, dividend, builder.full(divisor->shape, 1 / *value));
}

bool is_plus_zero(Value value) { return value->is(Opcode::kAdd) && is_splat_of(value->operands[1], 0); }

Value simplify_float_binary(Builder& builder, Opcode opcode, Value lhs, Value rhs) {
  switch (opcode) {
    case Opcode::kAdd:  // x + 0 turns -0 into +0, so only a second such addition does nothing
      return is_splat_of(rhs, 0) && is_plus_zero(lhs) ? lhs : nullptr;
    case Opcode::kSubtract:
      return is_splat_of(rhs, 0) ? lhs : nullptr;
    case Opcode::kMultiply:
      return is_splat_of(rhs, 1) ? lhs : nullptr;
    case Opcode::kDivide:
      return multiply_by_reciprocal(builder, lhs, rhs);
    case Opcode::kMaximum:
      return lhs == rhs || float_splat_of(rhs) == -INFINITY ? lhs : nullptr;
    case Opcode::kMinimum:
      return lhs == rhs || float_splat_of(rhs) == INFINITY ? lhs : nullptr;
    default:
      return nullptr;
  }
}

bool is_all_ones(Value value) {
  const ElementType type = value->shape.type;
  return integer_splat_of(value) == (is_signed(type) ? -1 : static_cast<int64_t>(range_of_type(type).high));
}

Value simplify_integer_binary(Builder& builder, Opcode opcode, Value lhs, Value rhs, ValueRanges& ranges) {
  switch (opcode) {
    case Opcode::kSubtract:
    case Opcode::kXor:
      if (lhs == rhs) return full_of_integer(builder, lhs->shape, 0);
      [[fallthrough]];
    case Opcode::kAdd:
    case Opcode::kShiftLeft:
    case Opcode::kShiftRightArithmetic:
    case Opcode::kShiftRightLogical:
      return is_splat_of(rhs, 0) ? lhs : nullptr;
    case Opcode::kMultiply:
    case Opcode::kDivide:
      return is_splat_of(rhs, 1) ? lhs : nullptr;
    case Opcode::kRemainder:
      return ranges.of(lhs).within({0, ranges.of(rhs).low - 1}) ? lhs : nullptr;
    case Opcode::kAnd:
      return lhs == rhs || is_all_ones(rhs) ? lhs : nullptr;
    case Opcode::kOr:
      return lhs == rhs || is_splat_of(rhs, 0) ? lhs : nullptr;
    case Opcode::kMaximum:
      return lhs == rhs || ranges.of(lhs).low >= ranges.of(rhs).high ? lhs : nullptr;
    case Opcode::kMinimum:
      return lhs == rhs || ranges.of(lhs).high <= ranges.of(rhs).low ? lhs : nullptr;
    default:
      return nullptr;
  }
}

Value simplify_binary(Builder& builder, const Instruction& instruction, ValueRanges& ranges) {
  Value lhs = instruction.operands[0];
  Value rhs = instruction.operands[1];
  const auto identity = [&](Value a, Value b) -> Value {
    if (has_range(a->shape.type)) return simplify_integer_binary(builder, instruction.opcode, a, b, ranges);
    return is_float(a->shape.type) ? simplify_float_binary(builder, instruction.opcode, a, b) : nullptr;
  };
  if (Value simpler = identity(lhs, rhs)) return simpler;
  if (Value simpler = is_commutative(instruction) ? identity(rhs, lhs) : nullptr) return simpler;
  if (instruction.is(Opcode::kComplex) && lhs->is(Opcode::kReal) && rhs->is(Opcode::kImag)) {
    Value whole = lhs->operands[0];
    if (whole == rhs->operands[0] && whole->shape == instruction.shape) return whole;
  }
  return instruction.is(Opcode::kAdd) ? simplify_sum_of_pads(builder, instruction) : nullptr;
}

Value simplify_select(Builder& builder, Value condition, Value on_true, Value on_false) {
  if (on_true == on_false) return on_true;
  if (const auto known = integer_splat_of(condition)) return *known != 0 ? on_true : on_false;
  if (condition->is(Opcode::kNot)) return builder.select(condition->operands[0], on_false, on_true);
  const bool is_condition = on_true->shape.type == ElementType::kPred && is_splat_of(on_true, 1);
  return is_condition && is_splat_of(on_false, 0) ? condition : nullptr;
}

Value simplify_clamp(Value low, Value operand, Value high, ValueRanges& ranges) {
  if (!has_range(operand->shape.type)) return nullptr;
  return ranges.of(operand).within({ranges.of(low).high, ranges.of(high).low}) ? operand : nullptr;
}

}  // namespace

Value simplify_arithmetic(Builder& builder, const Instruction& instruction, ValueRanges& ranges) {
  if (has_range(instruction.shape.type)) {
    const Range range = ranges.infer(instruction);
    if (range.low == range.high) return full_of_integer(builder, instruction.shape, static_cast<int64_t>(range.low));
  }
  if (has_unit_dim(instruction.shape)) return without_unit_dims(builder, instruction);
  if (Value smaller = before_broadcast(builder, instruction)) return smaller;
  const Values& operands = instruction.operands;
  if (instruction.is(Opcode::kSelect)) return simplify_select(builder, operands[0], operands[1], operands[2]);
  if (instruction.is(Opcode::kClamp)) return simplify_clamp(operands[0], operands[1], operands[2], ranges);
  return operands.size() == 1 ? simplify_unary(builder, instruction) : simplify_binary(builder, instruction, ranges);
}

}  // namespace stretto
