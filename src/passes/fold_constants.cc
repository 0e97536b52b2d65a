#include "passes/simplify_rules.h"
#include "reference/interpreter.h"

namespace stretto {
namespace {

// The interpreter is slow, and a literal must be loaded where an iota or a broadcast need not be.
constexpr int64_t kMaxFoldedElements = 128;

bool is_small(const Shape& shape) {
  if (shape.is_tuple()) return std::all_of(shape.parts.begin(), shape.parts.end(), is_small);
  return !shape.is_token() && shape.elements() <= kMaxFoldedElements;
}

bool is_known(const Instruction* value) {
  if (value->is(Opcode::kBroadcast)) value = value->operands[0];
  return value->is(Opcode::kConstant) || value->is(Opcode::kIota);
}

bool can_fold(const Instruction& instruction) {
  if (is_collective(instruction.opcode)) return false;
  switch (instruction.opcode) {
    case Opcode::kConstant:
    case Opcode::kIota:
    case Opcode::kBroadcast:
    case Opcode::kAfterAll:
    case Opcode::kConditional:
    case Opcode::kCustomCall:
    case Opcode::kOptimizationBarrier:
    case Opcode::kPartitionId:
    case Opcode::kWhile:
      return false;
    case Opcode::kSlice:
      if (instruction.operands[0]->is(Opcode::kConstant)) return is_small(instruction.shape);
      [[fallthrough]];
    default:
      return std::all_of(instruction.operands.begin(), instruction.operands.end(),
                         [](Value operand) { return is_known(operand) && is_small(operand->shape); }) &&
             is_small(instruction.shape);
  }
}

std::vector<Literal> evaluate(const Instruction& instruction) {
  if (instruction.is(Opcode::kConstant)) return {instruction.literal()};
  std::vector<Literal> operands;
  for (Value operand : instruction.operands) operands.push_back(evaluate(*operand)[0]);
  return interpret_instruction(instruction, std::move(operands));
}

}  // namespace

Replacement fold_constants(Builder& builder, const Instruction& instruction) {
  if (!can_fold(instruction)) return std::nullopt;
  Values results;
  for (Literal& literal : evaluate(instruction)) results.push_back(builder.constant(std::move(literal)));
  return results;
}

}  // namespace stretto
