#include "passes/expand_rules.h"

namespace stretto {
namespace {

// The types that a back end multiplies and sums in.
struct Arithmetic {
  ElementType operand, sum;
};

// A wider integer sum has the low bits of a narrower one, and is nonzero where an or-of-ands is true.
Arithmetic wrapping_arithmetic(ElementType operand, ElementType result) {
  if (bit_width(result) == 64) return {ElementType::kS64, ElementType::kS64};
  const bool bytes_suffice = operand == ElementType::kS8 || bit_width(result) <= 8;
  return {bytes_suffice ? ElementType::kS8 : ElementType::kS32, ElementType::kS32};
}

Arithmetic rounding_arithmetic(ElementType operand, ElementType result, bool keeps_f16) {
  if (part_type(operand) == ElementType::kF64 || part_type(result) == ElementType::kF64) {
    return {ElementType::kF64, ElementType::kF64};
  }
  const bool is_kept = operand == ElementType::kBF16 || (keeps_f16 && operand == ElementType::kF16);
  return {is_kept ? operand : ElementType::kF32, ElementType::kF32};
}

}  // namespace

Value expand_contraction(Builder& builder, const Instruction& contraction, bool keeps_f16) {
  Value lhs = contraction.operands[0];
  Value rhs = contraction.operands[1];
  const ElementType operand = lhs->shape.type;
  const ElementType result = contraction.shape.type;
  const bool wraps = !is_inexact(result);
  const Arithmetic arithmetic =
      wraps ? wrapping_arithmetic(operand, result) : rounding_arithmetic(operand, result, keeps_f16);
  if (arithmetic.operand == operand && arithmetic.sum == result) return nullptr;

  const auto contract = [&](Value a, Value b) {
    return builder.make(contraction.opcode, contraction.shape.with_type(arithmetic.sum),
                        {builder.convert(a, arithmetic.operand), builder.convert(b, arithmetic.operand)},
                        contraction.attributes);
  };
  if (wraps) return builder.convert(contract(builder.convert(lhs, result), builder.convert(rhs, result)), result);
  if (!is_complex(operand)) return builder.convert(contract(lhs, rhs), result);
  const auto of_parts = [&](Opcode left, Opcode right) {
    Value first = builder.unary(left, lhs);
    return contract(first, builder.unary(right, rhs));
  };
  Value real =
      builder.make(Opcode::kSubtract, {of_parts(Opcode::kReal, Opcode::kReal), of_parts(Opcode::kImag, Opcode::kImag)});
  Value imag =
      builder.make(Opcode::kAdd, {of_parts(Opcode::kReal, Opcode::kImag), of_parts(Opcode::kImag, Opcode::kReal)});
  return builder.convert(builder.binary(Opcode::kComplex, real, imag), result);
}

}  // namespace stretto
