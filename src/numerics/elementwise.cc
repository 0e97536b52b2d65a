#include "numerics/elementwise.h"

#include <cmath>

#include "base/error.h"
#include "ir/float_format.h"
#include "numerics/complex_operations.h"
#include "numerics/conversions.h"
#include "numerics/float_operations.h"
#include "numerics/integer_operations.h"
#include "numerics/scalar_operators.h"

namespace stretto {
namespace {

Scalar compare_values(Direction direction, Scalar a, Scalar b, bool is_unsigned) {
  switch (direction) {
    case Direction::kEq:
      return eq(a, b);
    case Direction::kNe:
      return ne(a, b);
    case Direction::kLt:
      return is_unsigned ? unsigned_lt(a, b) : lt(a, b);
    case Direction::kLe:
      return is_unsigned ? unsigned_le(a, b) : le(a, b);
    default:
      return compare_values(direction == Direction::kGt ? Direction::kLt : Direction::kLe, b, a, is_unsigned);
  }
}

// A signed integer that ranks floats as -NaN < -inf < ... < -0 < +0 < ... < +inf < +NaN.
Scalar total_order_key(Scalar stored, ElementType type) {
  const Scalar bits = bits_of(stored);
  const int width = bit_width(bits.type());
  if (!float_format(type).has_sign()) return bits ^ sign_bit(bits.type());
  const Scalar aligned = bits << (width - bit_width(type));
  return aligned ^ shift_right_arithmetic(aligned, width - 1) >> 1;
}

Scalar compare(Comparison comparison, ElementType type, Element a, Element b) {
  const Direction direction = comparison.direction;
  if (is_complex(type)) {
    // By the real parts, then the imaginary ones.
    const auto parts = [&](Scalar x, Scalar y) { return compare(comparison, part_type(type), {x}, {y}); };
    const Scalar tie = compare({Direction::kEq, comparison.total_order}, part_type(type), {a.value}, {b.value});
    return select(tie, parts(a.imag, b.imag), parts(a.value, b.value));
  }
  if (type == ElementType::kPred) {
    if (direction == Direction::kEq) return ~(a.value ^ b.value);
    if (direction == Direction::kNe) return a.value ^ b.value;
    return compare_values(direction, resize(a.value, ScalarType::kI8), resize(b.value, ScalarType::kI8), false);
  }
  const auto key = comparison.total_order && is_float(type) ? total_order_key : widen;
  return compare_values(direction, key(a.value, type), key(b.value, type), is_unsigned(type));
}

Element choose(Scalar condition, ElementType type, Element a, Element b) {
  ScalarGraph& graph = *condition.graph;
  if (type == ElementType::kBF16 && (graph.widened(a.value) || graph.widened(b.value))) {
    return {narrow(select(condition, widen(a.value, type), widen(b.value, type)), type, Known::kExact)};
  }
  return {select(condition, a.value, b.value), a.imag ? select(condition, a.imag, b.imag) : Scalar{}};
}

Element reinterpret(Element element, ElementType from, ElementType to) {
  if (from == to) return element;
  Scalar bits = bits_of(element.value);
  if (from == ElementType::kPred) bits = resize(bits, ScalarType::kI8);
  if (from == ElementType::kC64) {
    bits = resize(bits, ScalarType::kI64) | resize(bits_of(element.imag), ScalarType::kI64) << 32;
  }
  if (to == ElementType::kPred) return {ne(bits, 0)};
  if (to != ElementType::kC64) return {bitcast(bits, scalar_type(to))};
  const auto part = [](Scalar wide) { return bitcast(resize(wide, ScalarType::kI32), ScalarType::kF32); };
  return {part(bits), part(bits >> 32)};
}

// Empty if `type` has no such operation.
Element apply_arithmetic(Opcode opcode, ElementType type, Element a, Element b) {
  if (is_complex(type) && (opcode == Opcode::kMaximum || opcode == Opcode::kMinimum)) {
    const Direction direction = opcode == Opcode::kMaximum ? Direction::kGt : Direction::kLt;
    return choose(compare({direction}, type, a, b), type, a, b);
  }
  if (is_complex(type)) return apply_complex(opcode, a, b);
  return {is_float(type) ? apply_float(opcode, type, a.value, b.value) : apply_integer(opcode, type, a.value, b.value)};
}

Element real_element(ScalarGraph& graph, ElementType type, double value) {
  const ScalarType scalar = scalar_type(type);
  return {graph.bits(scalar, encode_float(value, part_type(type))),
          is_complex(type) ? graph.bits(scalar, 0) : Scalar{}};
}

Element least_or_greatest(ScalarGraph& graph, ElementType type, bool wants_least) {
  const ScalarType scalar = scalar_type(type);
  if (is_float(type)) {
    const FloatFormat format = float_format(type);
    const uint64_t top = format.has_infinity() ? format.overflow_bits() : format.max_finite_bits();
    if (!wants_least) return {graph.bits(scalar, top)};
    return {graph.bits(scalar, format.has_sign() ? top | format.sign_bit() : 0)};
  }
  const uint64_t sign = is_signed(type) ? uint64_t{1} << (bit_width(type) - 1) : 0;
  return {graph.bits(scalar, wants_least ? sign : low_bits(bit_width(type)) ^ sign)};
}

}  // namespace

ScalarType scalar_type(ElementType type) {
  const ElementType part = part_type(type);
  if (part == ElementType::kPred) return ScalarType::kBool;
  if (part == ElementType::kF32) return ScalarType::kF32;
  if (part == ElementType::kF64) return ScalarType::kF64;
  const int bytes = byte_width(part);
  if (bytes <= 2) return bytes == 2 ? ScalarType::kI16 : ScalarType::kI8;
  return bytes == 4 ? ScalarType::kI32 : ScalarType::kI64;
}

Element apply_elementwise(const Instruction& instruction, std::span<const Element> operands) {
  const ElementType type = instruction.shape.type;
  const ElementType from = instruction.operands[0]->shape.type;
  const Element a = operands[0];
  switch (instruction.opcode) {
    case Opcode::kCopy:
      return a;
    case Opcode::kConvert:
      return convert(a, from, type);
    case Opcode::kBitcastConvert:
      return reinterpret(a, from, type);
    case Opcode::kReal:
      return {a.value};
    case Opcode::kImag:
      return {is_complex(from) ? a.imag : like(a.value, 0)};
    case Opcode::kComplex:
      return {a.value, operands[1].value};
    case Opcode::kIsFinite:
      return {lt(abs(widen(a.value, from)), INFINITY)};
    case Opcode::kReducePrecision:
      return {reduce_precision(a.value, type, instruction.get<Precision>())};
    case Opcode::kCompare:
      return {compare(instruction.get<Comparison>(), from, a, operands[1])};
    case Opcode::kSelect:
      return choose(a.value, type, operands[1], operands[2]);
    case Opcode::kClamp:
      return apply_binary(Opcode::kMinimum, type, apply_binary(Opcode::kMaximum, type, operands[1], a), operands[2]);
    default:
      break;
  }
  const Element result = apply_arithmetic(instruction.opcode, from, a, operands.size() > 1 ? operands[1] : Element{});
  if (!result.value) fail(ErrorCode::kUnimplemented, "{} is not defined on {}", describe(instruction), name_of(from));
  return result;
}

Element apply_binary(Opcode opcode, ElementType type, Element lhs, Element rhs) {
  const Element result = apply_arithmetic(opcode, type, lhs, rhs);
  if (!result.value) fail(ErrorCode::kUnimplemented, "{} is not defined on {}", name_of(opcode), name_of(type));
  return result;
}

Element literal_element(ScalarGraph& graph, const Literal& literal, int64_t position) {
  const ElementType type = literal.shape().type;
  const ScalarType scalar = scalar_type(type);
  const auto part = [&](int index) {
    uint64_t bits = 0;
    std::memcpy(&bits, literal.data() + position * byte_width(type) + index * byte_width(scalar), byte_width(scalar));
    return graph.bits(scalar, bits);
  };
  return {part(0), is_complex(type) ? part(1) : Scalar{}};
}

Element identity_element(ScalarGraph& graph, Opcode combiner, ElementType type) {
  if (combiner == Opcode::kMaximum || combiner == Opcode::kMinimum) {
    return least_or_greatest(graph, type, combiner == Opcode::kMaximum);
  }
  const int value = combiner == Opcode::kMultiply ? 1 : 0;
  if (is_inexact(type)) return real_element(graph, type, value);
  return {graph.bits(scalar_type(type), combiner == Opcode::kAnd ? low_bits(bit_width(type)) : value)};
}

std::vector<Element> apply_body(ScalarGraph& graph, const Computation& body, std::span<const Element> arguments) {
  std::vector<Element> values(body.size());
  std::vector<Element> operands;
  for (const auto& instruction : body.instructions()) {
    Element& value = values[instruction->id];
    if (instruction->is(Opcode::kParameter)) {
      value = arguments[instruction->position()];
    } else if (instruction->is(Opcode::kConstant)) {
      value = literal_element(graph, instruction->literal(), 0);
    } else if (is_elementwise(instruction->opcode)) {
      operands.clear();
      for (const Instruction* operand : instruction->operands) operands.push_back(values[operand->id]);
      value = apply_elementwise(*instruction, operands);
    } else {
      fail(ErrorCode::kUnimplemented, "{} cannot be part of a computation on scalars", describe(*instruction));
    }
  }
  std::vector<Element> results;
  results.reserve(body.results.size());
  for (const Instruction* result : body.results) results.push_back(values[result->id]);
  return results;
}

}  // namespace stretto
