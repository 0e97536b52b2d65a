#include "random/shrink.h"

#include <utility>

#include "random/check.h"

namespace stretto::random {
namespace {

// A family of simplifications. Makes its `choice`th, or returns false if that does not apply. There are no more of
// them than instructions, bodies included.
using Edit = bool (*)(Program& program, int choice);

Instruction* nth_instruction(const Program& program, int position) {
  const Computation& entry = *program.module.entry;
  return position < entry.size() ? entry.instructions()[position].get() : nullptr;
}

bool use_one_thread(Program& program, int choice) { return choice == 0 && std::exchange(program.threads, 1) != 1; }

bool drop_donations(Program& program, int choice) {
  return choice == 0 && !std::exchange(program.module.donated_parameters, {}).empty();
}

bool end_early(Program& program, int choice) {
  Instruction* last = nth_instruction(program, choice);
  std::vector<Instruction*>& results = program.module.entry->results;
  if (last == nullptr || last->shape.is_tuple() || last->operands.empty() || results == std::vector{last}) return false;
  results = {last};
  program.module.donated_parameters.clear();
  return true;
}

bool drop_result(Program& program, int choice) {
  std::vector<Instruction*>& results = program.module.entry->results;
  Dims& donations = program.module.donated_parameters;
  if (results.size() == 1 || choice >= std::ssize(results)) return false;
  results.erase(results.begin() + choice);
  if (!donations.empty()) donations.erase(donations.begin() + choice);
  return true;
}

// Late instructions come first, as cutting there removes the most.
bool replace_by_argument(Program& program, int choice) {
  Computation& entry = *program.module.entry;
  if (choice >= entry.size()) return false;
  Instruction* cut = nth_instruction(program, entry.size() - 1 - choice);
  if (cut->shape.is_tuple() || cut->is(Opcode::kParameter) || cut->is(Opcode::kConstant)) return false;
  const std::vector<Instruction*> results = std::exchange(entry.results, {cut});
  program.arguments.push_back(expected_results(program)[0]);
  entry.results = results;
  return entry.rewrite([&](Instruction& old) { return &old == cut ? entry.add_parameter(cut->shape) : nullptr; });
}

// Replaces a loop by one trip, or a conditional by a branch.
bool inline_body(Program& program, int choice) {
  Computation& entry = *program.module.entry;
  Instruction* caller = nullptr;
  const Computation* body = nullptr;
  for (const auto& instruction : entry.instructions()) {
    if (!instruction->is(Opcode::kWhile) && !instruction->is(Opcode::kConditional)) continue;
    for (size_t i = instruction->is(Opcode::kWhile) ? 1 : 0; i < instruction->bodies.size(); ++i) {
      if (choice-- != 0) continue;
      caller = instruction.get();
      body = instruction->bodies[i].get();
    }
  }
  if (caller == nullptr) return false;
  std::vector<Instruction*> results;
  return entry.rewrite([&](Instruction& old) -> Instruction* {
    if (&old == caller) {
      results = entry.inline_copy(*body, {old.operands.end() - std::ssize(body->parameters), old.operands.end()});
      return old.shape.is_tuple() ? nullptr : results[0];
    }
    return old.is(Opcode::kGetTupleElement) && old.operands[0] == caller ? results[old.position()] : nullptr;
  });
}

// Makes part of a loop's state invariant. The first part counts the trips, and stays.
bool freeze_state(Program& program, int choice) {
  bool is_changed = false;
  for_each_sequence(*program.module.entry, [&](Computation& computation) {
    for (const auto& instruction : computation.instructions()) {
      if (!instruction->is(Opcode::kWhile)) continue;
      Computation& body = instruction->body(1);
      for (size_t i = 1; i < body.results.size(); ++i) {
        if (body.results[i] == body.parameters[i] || choice-- != 0) continue;
        body.results[i] = body.parameters[i];
        is_changed = true;
      }
    }
  });
  return is_changed;
}

// Drops the last part of a loop's state that is merely passed along. The first two stay, so that it remains a tuple.
bool drop_idle_part(Instruction& loop, const std::vector<Instruction*>& readers) {
  Computation& condition = loop.body(0);
  Computation& body = loop.body(1);
  for (int64_t part = std::ssize(loop.operands) - 1; part >= 2; --part) {
    Instruction* parameter = body.parameters[part];
    const bool is_idle = body.results[part] == parameter && std::ranges::count(body.results, parameter) == 1 &&
                         body.users()[parameter->id].empty() &&
                         condition.users()[condition.parameters[part]->id].empty();
    if (!is_idle || std::ranges::any_of(readers, [&](Instruction* reader) { return reader->position() == part; })) {
      continue;
    }
    std::vector<bool> keep(loop.operands.size(), true);
    keep[part] = false;
    body.results.erase(body.results.begin() + part);
    loop.operands.erase(loop.operands.begin() + part);
    loop.shape.parts.erase(loop.shape.parts.begin() + part);
    condition.keep_parameters(keep);
    body.keep_parameters(keep);
    for (Instruction* reader : readers) {
      if (reader->position() > part) reader->attributes = Position{reader->position() - 1};
    }
    return true;
  }
  return false;
}

bool drop_idle_state(Program& program, int choice) {
  bool is_changed = false;
  for_each_sequence(*program.module.entry, [&](Computation& computation) {
    for (const auto& instruction : computation.instructions()) {
      if (!instruction->is(Opcode::kWhile) || choice-- != 0) continue;
      while (drop_idle_part(*instruction, computation.users()[instruction->id])) is_changed = true;
    }
  });
  return is_changed;
}

void remove_unused(Program& program) {
  Computation& entry = *program.module.entry;
  Dims& donations = program.module.donated_parameters;
  for_each_sequence(entry, [](Computation& computation) { computation.remove_dead(); });
  const std::vector<std::vector<Instruction*>> users = entry.users();
  std::vector<bool> keep;
  Dims kept;
  for (Instruction* parameter : entry.parameters) {
    keep.push_back(!users[parameter->id].empty() || contains(entry.results, parameter) ||
                   contains(donations, parameter->position()));
    if (keep.back()) kept.push_back(parameter->position());
  }
  entry.keep_parameters(keep);
  program.arguments = pick(program.arguments, kept);
  for (int64_t& donor : donations) donor = position_of(kept, donor);
}

int instruction_count(const Program& program) {
  int count = 0;
  for_each_sequence(*program.module.entry, [&](Computation& computation) { count += computation.size(); });
  return count;
}

}  // namespace

Program shrunk(Program program, const std::function<bool(const Program&)>& fails) {
  for (bool has_shrunk = true; std::exchange(has_shrunk, false);) {
    for (Edit edit : {use_one_thread, drop_donations, end_early, drop_result, replace_by_argument, inline_body,
                      freeze_state, drop_idle_state}) {
      for (int choice = 0; choice < instruction_count(program);) {
        Program candidate = program.clone();
        const bool applies = edit(candidate, choice);
        if (applies) remove_unused(candidate);
        if (applies && fails(candidate)) {
          program = std::move(candidate);
          has_shrunk = true;
        } else {
          ++choice;
        }
      }
    }
  }
  return program;
}

}  // namespace stretto::random
