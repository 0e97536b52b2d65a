#include "passes/in_place.h"

#include "ir/instruction_kinds.h"
#include "passes/fusibility.h"

namespace stretto {
namespace {

int64_t branch_donor(const Instruction& conditional, int64_t result);

// The operand in whose memory that result of the instruction is made, if any.
const Instruction* updated_operand(const Instruction& instruction, int64_t result) {
  if (instruction.is(Opcode::kReshape) || instruction.is(Opcode::kWhile)) return instruction.operands[result];
  if (instruction.is(Opcode::kConditional)) {
    const int64_t donor = branch_donor(instruction, result);
    return donor < 0 ? nullptr : instruction.operands[1 + donor];
  }
  return updated_operand_count(instruction) > 0 ? instruction.operands[result] : nullptr;
}

int64_t parameter_updated_into(const Instruction* value) {
  while (value != nullptr && !value->is(Opcode::kParameter)) {
    value = value->is(Opcode::kGetTupleElement) ? updated_operand(*value->operands[0], value->position())
                                                : updated_operand(*value, 0);
  }
  return value == nullptr ? -1 : value->position();
}

int64_t branch_donor(const Instruction& conditional, int64_t result) {
  for (const auto& branch : conditional.bodies) {
    if (const int64_t parameter = parameter_updated_into(branch->results[result]); parameter >= 0) return parameter;
  }
  return -1;
}

}  // namespace

size_t updated_operand_count(const Instruction& instruction) {
  if (is_loop_fusion(instruction)) {
    const Instruction& root = *instruction.body().results[0];
    return updated_operand_count(root.is(Opcode::kGetTupleElement) ? *root.operands[0] : root);
  }
  if (instruction.is(Opcode::kScatter)) return instruction.operands.size() / 2;
  return instruction.is(Opcode::kDynamicUpdateSlice) && !is_pointwise(instruction) ? 1 : 0;
}

void separate_fills(Computation& computation) {
  computation.rewrite([&](Instruction& instruction) -> Instruction* {
    const size_t count =
        instruction.is(Opcode::kWhile) ? instruction.operands.size() : updated_operand_count(instruction);
    for (Instruction*& operand : std::span(instruction.operands).first(count)) {
      if (operand->is(Opcode::kBroadcast) && operand->dimensions().empty()) {
        operand = computation.add(operand->with_operands(operand->operands));
      }
    }
    return nullptr;
  });
}

Dims branch_donors(const Instruction& conditional) {
  Dims donors;
  std::vector<bool> taken(conditional.operands.size());
  for (int i = 0; i < conditional.shape.result_count(); ++i) {
    const int64_t donor = branch_donor(conditional, i);
    donors.push_back(donor < 0 || taken[donor] ? -1 : donor);
    if (donor >= 0) taken[donor] = true;
  }
  return donors;
}

}  // namespace stretto
