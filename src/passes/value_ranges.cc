#include "passes/value_ranges.h"

#include "numerics/sum_order.h"

namespace stretto {
namespace {

// Larger constants are not worth reading.
constexpr int64_t kMaxScannedElements = 4096;

Range hull(const Range& a, const Range& b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }
Range greater_of(const Range& a, const Range& b) { return {std::max(a.low, b.low), std::max(a.high, b.high)}; }
Range lesser_of(const Range& a, const Range& b) { return {std::min(a.low, b.low), std::min(a.high, b.high)}; }

WideInteger element_of(const Literal& literal, int64_t position) {
  const int64_t bits = literal.integer_at(position);
  return is_signed(literal.shape().type) ? WideInteger{bits} : WideInteger{static_cast<uint64_t>(bits)};
}

std::optional<Range> range_of_literal(const Literal& literal) {
  const int64_t count = literal.shape().elements();
  if (count == 0 || count > kMaxScannedElements) return std::nullopt;
  Range range{element_of(literal, 0), element_of(literal, 0)};
  for (int64_t i = 1; i < count; ++i) range = hull(range, {element_of(literal, i), element_of(literal, i)});
  return range;
}

Range range_of_comparison(Direction direction, const Range& a, const Range& b) {
  const bool apart = a.high < b.low || b.high < a.low;
  const bool equal = a.low == b.high && a.high == b.low;
  const auto truth = [](bool always, bool never) { return Range{always ? 1 : 0, never ? 0 : 1}; };
  switch (direction) {
    case Direction::kEq:
      return truth(equal, apart);
    case Direction::kNe:
      return truth(apart, equal);
    case Direction::kLt:
      return truth(a.high < b.low, a.low >= b.high);
    case Direction::kLe:
      return truth(a.high <= b.low, a.low > b.high);
    case Direction::kGt:
      return range_of_comparison(Direction::kLt, b, a);
    case Direction::kGe:
      return range_of_comparison(Direction::kLe, b, a);
  }
  return {0, 1};
}

std::optional<Range> range_of_product(const Range& a, const Range& b) {
  const Range safe = range_of_type(ElementType::kS64);
  if (!a.within(safe) || !b.within(safe)) return std::nullopt;
  const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return Range{low, high};
}

std::optional<Range> range_of_logic(Opcode opcode, const Range& a, const Range& b) {
  if (opcode == Opcode::kAnd) return lesser_of(a, b);
  if (opcode == Opcode::kOr) return greater_of(a, b);
  return std::nullopt;
}

std::optional<Range> range_of_arithmetic(Opcode opcode, ElementType type, const Range& a, const Range& b) {
  switch (opcode) {
    case Opcode::kAdd:
      return Range{a.low + b.low, a.high + b.high};
    case Opcode::kSubtract:
      return Range{a.low - b.high, a.high - b.low};
    case Opcode::kMultiply:
      return range_of_product(a, b);
    case Opcode::kMaximum:
      return greater_of(a, b);
    case Opcode::kMinimum:
      return lesser_of(a, b);
    case Opcode::kDivide:
      if (a.low < 0 || b.low <= 0) return std::nullopt;
      return Range{a.low / b.high, a.high / b.low};
    case Opcode::kRemainder:
      if (b.low <= 0) return std::nullopt;
      return Range{a.low < 0 ? 1 - b.high : 0, b.high - 1};
    case Opcode::kAnd:
      if (a.low < 0 && b.low < 0) return std::nullopt;
      return Range{0, std::min(a.low < 0 ? b.high : a.high, b.low < 0 ? a.high : b.high)};
    case Opcode::kShiftRightLogical:
    case Opcode::kShiftRightArithmetic:
      if (a.low < 0 || !b.within({0, bit_width(type) - 1})) return std::nullopt;
      return Range{a.low >> b.high, a.high >> b.low};
    default:
      return std::nullopt;
  }
}

// Whether a reduction's result is always its initial value or one of its terms.
bool picks_a_term(const Instruction& reduce) {
  const std::optional<Opcode> combiner = tree_combiner(reduce.body());
  const bool logical = reduce.shape.type == ElementType::kPred && (combiner == Opcode::kAnd || combiner == Opcode::kOr);
  return logical || combiner == Opcode::kMaximum || combiner == Opcode::kMinimum;
}

}  // namespace

Range range_of_type(ElementType type) {
  const WideInteger count = WideInteger{1} << bit_width(type);
  return is_signed(type) ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

std::optional<WideInteger> constant_integer(const Instruction& value) {
  if (!value.is(Opcode::kConstant) || value.shape.rank() != 0 || !has_range(value.shape.type)) return std::nullopt;
  return element_of(value.literal(), 0);
}

Range ValueRanges::of(const Instruction* value) {
  while (std::ssize(ranges_) <= value->id) {
    const Instruction& next = *computation_.instructions()[ranges_.size()];
    ranges_.push_back(has_range(next.shape.type) ? infer(next) : Range{});
  }
  return ranges_[value->id];
}

Range ValueRanges::infer(const Instruction& instruction) {
  const Range all = range_of_type(instruction.shape.type);
  const std::optional<Range> range = infer_unwrapped(instruction);
  return range && range->low <= range->high && range->within(all) ? *range : all;
}

// The range as if the result's type were wide enough.
std::optional<Range> ValueRanges::infer_unwrapped(const Instruction& instruction) {
  const auto operand = [&](int index) { return of(instruction.operands[index]); };
  const ElementType type = instruction.shape.type;
  switch (instruction.opcode) {
    case Opcode::kParameter:
      return instruction.position() < std::ssize(parameters_) ? parameters_[instruction.position()] : std::nullopt;
    case Opcode::kConstant:
      return range_of_literal(instruction.literal());
    case Opcode::kIota:
      return Range{0, instruction.shape.dims[instruction.position()] - 1};
    case Opcode::kBroadcast:
    case Opcode::kDynamicSlice:
    case Opcode::kGather:
    case Opcode::kReshape:
    case Opcode::kReverse:
    case Opcode::kSlice:
    case Opcode::kTranspose:
      return operand(0);
    case Opcode::kReduce:
      if (!picks_a_term(instruction)) return std::nullopt;
      [[fallthrough]];
    case Opcode::kDynamicUpdateSlice:
    case Opcode::kPad:
      return hull(operand(0), operand(1));
    case Opcode::kConcatenate: {
      Range range = operand(0);
      for (const Instruction* part : instruction.operands) range = hull(range, of(part));
      return range;
    }
    case Opcode::kSelect:
      return hull(operand(1), operand(2));
    case Opcode::kClamp:
      return lesser_of(greater_of(operand(1), operand(0)), operand(2));
    case Opcode::kConvert:
      if (!has_range(instruction.operands[0]->shape.type)) return std::nullopt;
      return operand(0);
    case Opcode::kCompare:
      if (!has_range(instruction.operands[0]->shape.type)) return std::nullopt;
      return range_of_comparison(instruction.get<Comparison>().direction, operand(0), operand(1));
    case Opcode::kNegate:
      return Range{-operand(0).high, -operand(0).low};
    default:
      if (!is_elementwise(instruction.opcode) || instruction.operands.size() != 2) return std::nullopt;
      if (type == ElementType::kPred) return range_of_logic(instruction.opcode, operand(0), operand(1));
      return range_of_arithmetic(instruction.opcode, type, operand(0), operand(1));
  }
}

}  // namespace stretto
