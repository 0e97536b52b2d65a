#include "overlap/editing.h"

#include <unordered_map>

namespace stretto::overlap {

bool replace_instructions(Computation& computation, const Rule& rule) {
  std::unordered_map<const Instruction*, Values> replaced;
  bool changed = false;
  computation.rewrite([&](Instruction& instruction) -> Value {
    if (instruction.is(Opcode::kParameter)) return nullptr;
    if (instruction.is(Opcode::kGetTupleElement)) {
      const auto found = replaced.find(instruction.operands[0]);
      return found == replaced.end() ? nullptr : found->second[instruction.position()];
    }
    Builder builder(computation, &instruction);
    Replacement replacement = rule(builder, instruction);
    if (!replacement) return nullptr;
    changed = true;
    instruction.bodies.clear();  // a side effect in one would keep it alive
    if (!instruction.shape.is_tuple()) return replacement->front();
    replaced[&instruction] = std::move(*replacement);
    return nullptr;
  });
  if (changed) computation.remove_dead();
  return changed;
}

Values copy_needed(Computation& target, const Computation& source, const Values& wanted, Values& copies) {
  const auto copies_of = [&](Values values) {
    for (Value& value : values) value = copies[value->id];
    return values;
  };
  std::vector<bool> needed(source.size());
  for (Value value : wanted) needed[value->id] = true;
  for (int id = source.size(); id-- > 0;) {
    if (!needed[id] || copies[id] != nullptr) continue;
    for (Value operand : source.instructions()[id]->operands) needed[operand->id] = true;
  }
  for (const auto& instruction : source.instructions()) {
    if (needed[instruction->id] && copies[instruction->id] == nullptr)
      copies[instruction->id] = target.add(instruction->with_operands(copies_of(instruction->operands)));
  }
  return copies_of(wanted);
}

int64_t result_bytes(const Instruction& instruction) {
  int64_t bytes = 0;
  for (int i = 0; i < instruction.shape.result_count(); ++i) bytes += instruction.shape.result(i).bytes();
  return bytes;
}

int64_t count_instructions(const Computation& computation) {
  int64_t count = computation.size();
  for (const auto& instruction : computation.instructions()) {
    if (!instruction->is(Opcode::kWhile) && !instruction->is(Opcode::kConditional)) continue;
    for (const auto& body : instruction->bodies) count += count_instructions(*body);
  }
  return count;
}

}  // namespace stretto::overlap
