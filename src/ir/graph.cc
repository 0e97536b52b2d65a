#include "ir/graph.h"

#include <utility>

#include "base/cancellation.h"
#include "base/error.h"
#include "ir/describe.h"
#include "ir/graph_budget.h"

namespace stretto {
namespace {

bool holds_sequences(const Instruction& instruction) {
  return instruction.is(Opcode::kWhile) || instruction.is(Opcode::kConditional) || instruction.is(Opcode::kManual);
}

bool holds_any(const Instruction& holder, bool (Instruction::*test)() const) {
  if (!holds_sequences(holder)) return false;
  for (const auto& computation : holder.bodies) {
    for (const auto& instruction : computation->instructions()) {
      if ((*instruction.*test)()) return true;
    }
  }
  return false;
}

}  // namespace

bool Instruction::has_side_effect() const {
  if (is(Opcode::kSend) || is(Opcode::kRecv)) return true;
  if (is(Opcode::kCustomCall)) return get<CustomCall>().has_side_effect;
  return holds_any(*this, &Instruction::has_side_effect);
}

bool Instruction::depends_on_devices() const {
  return is_collective(opcode) || is(Opcode::kPartitionId) || holds_any(*this, &Instruction::depends_on_devices);
}

Instruction Instruction::with_operands(std::vector<Instruction*> others) const {
  Instruction copy{opcode, shape, std::move(others), attributes, {}, name, origin};
  for (const auto& computation : bodies) copy.bodies.push_back(computation->clone());
  return copy;
}

std::string describe(std::string_view operation, const Origin* origin, std::string_view name) {
  std::string place(name);
  if (origin != nullptr) {
    if (!origin->op_name.empty()) place = origin->op_name;
    if (!origin->file.empty()) place += fmt::format("{}at {}:{}", place.empty() ? "" : " ", origin->file, origin->line);
  }
  return place.empty() ? std::string(operation) : fmt::format("{} ({})", operation, place);
}

std::string describe(const Instruction& instruction) {
  std::string text(name_of(instruction.opcode));
  if (instruction.is(Opcode::kCustomCall)) text += " " + instruction.get<CustomCall>().target;
  return describe(text, instruction.origin.get(), instruction.name);
}

Instruction* Computation::add(Instruction instruction) {
  GraphBudget::spend(instruction);
  stop_if_cancelled();
  instruction.id = size();
  Instruction* added = instructions_.emplace_back(std::make_unique<Instruction>(std::move(instruction))).get();
  if (added->is(Opcode::kParameter)) {
    if (parameters.size() <= added->position()) parameters.resize(added->position() + 1);
    parameters[added->position()] = added;
  }
  return added;
}

Instruction* Computation::add_parameter(Shape shape) {
  return add({Opcode::kParameter, std::move(shape), {}, Position{static_cast<int64_t>(parameters.size())}});
}

bool Computation::rewrite(const std::function<Instruction*(Instruction&)>& replace) {
  std::vector<std::unique_ptr<Instruction>> old = std::exchange(instructions_, {});
  std::vector<Instruction*> replacements;  // by new id
  const auto substitute = [&](Instruction*& value) {
    if (replacements[value->id] != nullptr) value = replacements[value->id];
  };
  bool changed = false;
  for (std::unique_ptr<Instruction>& instruction : old) {
    for (Instruction*& operand : instruction->operands) substitute(operand);
    Instruction* replacement = replace(*instruction);
    instruction->id = size();
    replacements.resize(size());
    replacements.push_back(replacement);
    changed |= replacement != nullptr && replacement != instruction.get();
    instructions_.push_back(std::move(instruction));
  }
  for (Instruction*& result : results) substitute(result);
  return changed;
}

void Computation::remove_dead() {
  std::vector<bool> live(size());
  for (Instruction* result : results) live[result->id] = true;
  for (int id = size(); id-- > 0;) {
    const Instruction& instruction = *instructions_[id];
    if (!live[id]) live[id] = instruction.is(Opcode::kParameter) || instruction.has_side_effect();
    if (!live[id]) continue;
    for (Instruction* operand : instruction.operands) live[operand->id] = true;
  }
  keep_instructions(live);
}

void Computation::keep_parameters(const std::vector<bool>& keep) {
  std::vector<bool> kept(size(), true);
  std::vector<Instruction*> remaining;
  for (size_t i = 0; i < parameters.size(); ++i) {
    kept[parameters[i]->id] = keep[i];
    if (!keep[i]) continue;
    parameters[i]->attributes = Position{static_cast<int64_t>(remaining.size())};
    remaining.push_back(parameters[i]);
  }
  parameters = std::move(remaining);
  keep_instructions(kept);
}

void Computation::keep_instructions(const std::vector<bool>& keep) {
  std::erase_if(instructions_, [&](const auto& instruction) { return !keep[instruction->id]; });
  for (int id = 0; id < size(); ++id) instructions_[id]->id = id;
}

void Computation::reorder(const std::vector<Instruction*>& order) {
  STRETTO_CHECK(order.size() == instructions_.size());
  std::vector<std::unique_ptr<Instruction>> old = std::exchange(instructions_, {});
  for (Instruction* instruction : order) {
    instructions_.push_back(std::move(old[instruction->id]));
    instruction->id = size() - 1;
  }
}

std::vector<Instruction*> Computation::inline_copy(const Computation& callee,
                                                   const std::vector<Instruction*>& arguments) {
  std::vector<Instruction*> copies;
  const auto copies_of = [&](std::vector<Instruction*> values) {
    for (Instruction*& value : values) value = copies[value->id];
    return values;
  };
  for (const auto& instruction : callee.instructions()) {
    copies.push_back(instruction->is(Opcode::kParameter)
                         ? arguments[instruction->position()]
                         : add(instruction->with_operands(copies_of(instruction->operands))));
  }
  return copies_of(callee.results);
}

std::unique_ptr<Computation> Computation::clone() const {
  auto copy = std::make_unique<Computation>();
  copy->name = name;
  for (const Instruction* parameter : parameters) copy->add(parameter->with_operands({}));
  copy->results = copy->inline_copy(*this, copy->parameters);
  return copy;
}

std::vector<std::vector<Instruction*>> Computation::users() const {
  std::vector<std::vector<Instruction*>> lists(size());
  for (const auto& instruction : instructions_) {
    for (const Instruction* operand : instruction->operands) {
      std::vector<Instruction*>& list = lists[operand->id];
      if (list.empty() || list.back() != instruction.get()) list.push_back(instruction.get());
    }
  }
  return lists;
}

void for_each_sequence(Computation& computation, const std::function<void(Computation&)>& visit) {
  for (const auto& instruction : computation.instructions()) {
    if (!holds_sequences(*instruction)) continue;
    for (const auto& body : instruction->bodies) for_each_sequence(*body, visit);
  }
  visit(computation);
}

}  // namespace stretto
