#include "passes/remove_dead_results.h"

#include <unordered_map>

#include "passes/trip_count.h"

namespace stretto {
namespace {

using Mask = std::vector<bool>;

bool can_narrow(const Instruction& instruction) {
  return instruction.is(Opcode::kWhile) || instruction.is(Opcode::kConditional) || instruction.is(Opcode::kSort) ||
         (is_collective(instruction.opcode) && instruction.shape.is_tuple());
}

template <typename T>
std::vector<T> kept(const std::vector<T>& values, const Mask& keep) {
  std::vector<T> result;
  for (size_t i = 0; i < values.size(); ++i) {
    if (keep[i]) result.push_back(values[i]);
  }
  return result;
}

// The operand that result `index` always is, or null.
Instruction* handed_on(const Instruction& instruction, int64_t index) {
  if (instruction.is(Opcode::kWhile)) {
    return is_unchanged_state(instruction, index) ? instruction.operands[index] : nullptr;
  }
  if (!instruction.is(Opcode::kConditional)) return nullptr;
  const Instruction& first = *instruction.body().results[index];
  for (const auto& branch : instruction.bodies) {
    const Instruction& result = *branch->results[index];
    if (!result.is(Opcode::kParameter) || result.attributes != first.attributes) return nullptr;
  }
  return instruction.operands[1 + first.position()];
}

// Finds the parameters of a body that chosen values and its side effects depend on.
class Dependencies {
 public:
  explicit Dependencies(const Computation& body) : seen_(body.size()) {
    for (const auto& instruction : body.instructions()) {
      if (instruction->has_side_effect()) add(instruction.get());
    }
  }

  void add(const Instruction* value) {
    if (!seen_[value->id]) pending_.push_back(value);
    seen_[value->id] = true;
  }

  // The position of a parameter that has not been reported yet.
  std::optional<int64_t> next_parameter() {
    while (!pending_.empty()) {
      const Instruction* value = pending_.back();
      pending_.pop_back();
      if (value->is(Opcode::kParameter)) return value->position();
      for (const Instruction* operand : value->operands) add(operand);
    }
    return std::nullopt;
  }

 private:
  Mask seen_;
  std::vector<const Instruction*> pending_;
};

void mark_read_parameters(const Computation& body, Mask& read) {
  Dependencies dependencies(body);
  for (const Instruction* result : body.results) dependencies.add(result);
  while (const auto position = dependencies.next_parameter()) read[*position] = true;
}

void keep_parameters(Computation& body, const Mask& keep) {
  body.remove_dead();
  body.keep_parameters(keep);
}

// Each of these three adds to `live` the results that must stay although nothing reads them.
void narrow_loop(Instruction& loop, Mask& live) {
  Computation& body = loop.body(1);
  mark_read_parameters(loop.body(0), live);
  Dependencies dependencies(body);
  for (size_t i = 0; i < live.size(); ++i) {
    if (live[i]) dependencies.add(body.results[i]);
  }
  while (const auto position = dependencies.next_parameter()) {
    live[*position] = true;
    dependencies.add(body.results[*position]);
  }
  body.results = kept(body.results, live);
  for (const auto& computation : loop.bodies) keep_parameters(*computation, live);
  loop.operands = kept(loop.operands, live);
}

void narrow_conditional(Instruction& conditional, const Mask& live) {
  Mask read(conditional.operands.size() - 1);
  for (const auto& branch : conditional.bodies) {
    branch->results = kept(branch->results, live);
    mark_read_parameters(*branch, read);
  }
  for (const auto& branch : conditional.bodies) keep_parameters(*branch, read);
  conditional.operands = kept(conditional.operands, joined({true}, read));
}

void narrow_sort(Instruction& sort, Mask& live) {
  Mask compared(2 * live.size());
  mark_read_parameters(sort.body(), compared);
  for (size_t i = 0; i < live.size(); ++i) {
    live[i] = live[i] || compared[2 * i] || compared[2 * i + 1];
    compared[2 * i] = live[i];
    compared[2 * i + 1] = live[i];
  }
  keep_parameters(sort.body(), compared);
  sort.operands = kept(sort.operands, live);
}

void narrow_collective(Instruction& collective, const Mask& live) {
  Dims& dims = std::get<Collective>(collective.attributes).dims;
  dims = kept(dims, live);
  collective.operands = kept(collective.operands, live);
}

// `readers` are the get-tuple-elements that are alive. Returns whether anything was dropped.
bool narrow(Instruction& instruction, const std::vector<Instruction*>& readers) {
  const Shape old_shape = instruction.shape;
  const size_t old_operands = instruction.operands.size();
  Mask live(old_shape.result_count());
  // Tokens stay, as they order effects.
  for (size_t i = 0; i < live.size(); ++i) live[i] = !old_shape.is_tuple() || old_shape.parts[i].is_token();
  for (const Instruction* reader : readers) live[reader->position()] = true;

  if (instruction.is(Opcode::kWhile)) narrow_loop(instruction, live);
  if (instruction.is(Opcode::kConditional)) narrow_conditional(instruction, live);
  if (instruction.is(Opcode::kSort)) narrow_sort(instruction, live);
  if (is_collective(instruction.opcode)) narrow_collective(instruction, live);

  if (old_shape.is_tuple()) instruction.shape = Shape::of_results(kept(old_shape.parts, live));
  Dims positions;
  for (int64_t count = 0; bool stays : live) positions.push_back(stays ? count++ : -1);
  for (Instruction* reader : readers) reader->attributes = Position{positions[reader->position()]};
  return instruction.operands.size() != old_operands || contains(live, false);
}

}  // namespace

bool remove_dead_results(Computation& computation) {
  const auto& instructions = computation.instructions();
  if (std::none_of(instructions.begin(), instructions.end(), [](const auto& each) { return can_narrow(*each); })) {
    return false;
  }
  bool changed = computation.rewrite([](Instruction& reader) -> Instruction* {
    if (!reader.is(Opcode::kGetTupleElement) || reader.shape.is_token()) return nullptr;
    return handed_on(*reader.operands[0], reader.position());
  });

  // Backwards, so that what one drops is already dead for those before it.
  Mask live(computation.size());
  for (const Instruction* result : computation.results) live[result->id] = true;
  std::unordered_map<const Instruction*, std::vector<Instruction*>> readers;
  for (int id = computation.size(); id-- > 0;) {
    Instruction& instruction = *instructions[id];
    if (!live[id] && !instruction.has_side_effect()) continue;
    if (instruction.is(Opcode::kGetTupleElement)) readers[instruction.operands[0]].push_back(&instruction);
    if (can_narrow(instruction)) changed |= narrow(instruction, readers[&instruction]);
    for (const Instruction* operand : instruction.operands) live[operand->id] = true;
  }

  computation.rewrite([](Instruction& reader) -> Instruction* {
    const bool only_result = reader.is(Opcode::kGetTupleElement) && !reader.operands[0]->shape.is_tuple();
    return only_result ? reader.operands[0] : nullptr;
  });
  computation.remove_dead();
  return changed;
}

}  // namespace stretto
