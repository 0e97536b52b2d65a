#include "passes/mark_tf32.h"

#include <unordered_set>

#include "ir/builder.h"
#include "passes/trip_count.h"

namespace stretto {
namespace {

constexpr Precision kTf32{.exponent_bits = 8, .mantissa_bits = 10};
constexpr uint32_t kDroppedBits = (1 << (23 - kTf32.mantissa_bits)) - 1;

using Values = std::unordered_set<const Instruction*>;

bool rounds_to_tf32(const Instruction* value) {
  return value->is(Opcode::kReducePrecision) && value->shape.type == ElementType::kF32 &&
         value->get<Precision>() == kTf32;
}

bool only_moves_first_operand(const Instruction& instruction) {
  using enum Opcode;
  constexpr Opcode kMoves[] = {kAllGather, kAllToAll, kBroadcast, kCollectivePermute, kCopy, kDynamicSlice, kGather,
                               kReshape,   kReverse,  kSlice,     kTranspose};
  return contains(std::span(kMoves), instruction.opcode) && !instruction.shape.is_tuple();
}

const Instruction* before_moves(const Instruction* value) {
  while (only_moves_first_operand(*value)) value = value->operands[0];
  return value;
}

bool is_exact_constant(const Instruction* value) {
  value = before_moves(value);
  return value->is(Opcode::kConstant) && value->shape.type == ElementType::kF32 &&
         std::ranges::none_of(value->literal().as<uint32_t>(), [](uint32_t bits) { return bits & kDroppedBits; });
}

// `rounded` starts with the parameters that are.
void mark(Computation& computation, Values rounded) {
  computation.rewrite([&](Instruction& instruction) -> Instruction* {
    std::vector<Instruction*>& operands = instruction.operands;
    if (rounds_to_tf32(&instruction) || (only_moves_first_operand(instruction) && rounded.contains(operands[0])))
      rounded.insert(&instruction);
    const bool is_loop = instruction.is(Opcode::kWhile);
    if (is_loop || instruction.is(Opcode::kConditional)) {
      for (const auto& body : instruction.bodies) {
        Values given;
        for (const Instruction* parameter : body->parameters) {
          const int64_t position = parameter->position();
          const bool stays_rounded = !is_loop || is_unchanged_state(instruction, position) ||
                                     rounds_to_tf32(before_moves(instruction.body(1).results[position]));
          if (stays_rounded && rounded.contains(operands[position + (is_loop ? 0 : 1)])) given.insert(parameter);
        }
        mark(*body, std::move(given));
      }
    }
    if (!instruction.is(Opcode::kDot) || instruction.shape.type != ElementType::kF32) return nullptr;
    const auto is_rounded = [&](const Instruction* value) { return rounded.contains(value); };
    const auto is_exact = [&](const Instruction* value) { return is_rounded(value) || is_exact_constant(value); };
    if (std::ranges::none_of(operands, is_rounded) || !std::ranges::all_of(operands, is_exact)) return nullptr;
    for (Instruction*& operand : operands) {
      if (!rounds_to_tf32(operand))
        operand = Builder(computation, &instruction).make(Opcode::kReducePrecision, {operand}, kTf32);
    }
    return nullptr;
  });
}

}  // namespace

void mark_tf32_dots(Computation& entry, Computation* prologue) {
  Values rounded;
  if (prologue != nullptr) {
    mark(*prologue, {});
    const auto parameters = std::span(entry.parameters).last(prologue->results.size());
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (rounds_to_tf32(before_moves(prologue->results[i]))) rounded.insert(parameters[i]);
    }
  }
  mark(entry, std::move(rounded));
}

bool is_tf32_dot(const Instruction& instruction) {
  return instruction.is(Opcode::kDot) && std::ranges::all_of(instruction.operands, rounds_to_tf32);
}

}  // namespace stretto
