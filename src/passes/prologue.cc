#include "passes/prologue.h"

#include "passes/fusibility.h"

namespace stretto {
namespace {

constexpr int64_t kLeastSourceBytes = 1024;
constexpr int64_t kVaries = -1;

// By id: the size of the largest constant behind a value that is the same in every run, or else kVaries.
Dims constant_sources(const Computation& computation) {
  Dims sources(computation.size());
  for (const auto& instruction : computation.instructions()) {
    int64_t& bytes = sources[instruction->id];
    if (instruction->is(Opcode::kConstant)) bytes = instruction->shape.bytes();
    constexpr Opcode kOpaque[] = {Opcode::kParameter, Opcode::kAfterAll, Opcode::kCustomCall, Opcode::kWhile,
                                  Opcode::kConditional};
    if (contains(std::span(kOpaque), instruction->opcode) || instruction->has_side_effect() ||
        instruction->depends_on_devices()) {
      bytes = kVaries;
    }
    for (const Instruction* operand : instruction->operands) {
      bytes = bytes == kVaries || sources[operand->id] == kVaries ? kVaries : std::max(bytes, sources[operand->id]);
    }
  }
  return sources;
}

// The last values worth keeping on each way from the constants to the rest of the program.
std::vector<Instruction*> find_kept_values(const Computation& computation, const Dims& sources) {
  std::vector<bool> needed(computation.size());
  for (const Instruction* result : computation.results) needed[result->id] = true;
  std::vector<Instruction*> kept;
  for (int id = computation.size(); id-- > 0;) {
    Instruction& instruction = *computation.instructions()[id];
    if (!needed[id] && sources[id] != kVaries) continue;
    const bool is_work =
        !instruction.is(Opcode::kConstant) && !instruction.shape.is_tuple() && !is_index_arithmetic(instruction);
    if (is_work && sources[id] >= kLeastSourceBytes && instruction.shape.bytes() <= 2 * sources[id]) {
      kept.push_back(&instruction);
      continue;
    }
    for (const Instruction* operand : instruction.operands) needed[operand->id] = true;
  }
  std::ranges::reverse(kept);
  return kept;
}

}  // namespace

std::unique_ptr<Computation> split_off_prologue(Computation& entry) {
  const Dims sources = constant_sources(entry);
  const std::vector<Instruction*> kept = find_kept_values(entry, sources);
  if (kept.empty()) return nullptr;

  auto prologue = std::make_unique<Computation>();
  std::vector<Instruction*> copies(entry.size());
  const auto copies_of = [&](std::vector<Instruction*> values) {
    for (Instruction*& value : values) value = copies[value->id];
    return values;
  };
  for (const auto& instruction : entry.instructions()) {
    if (sources[instruction->id] == kVaries) continue;
    copies[instruction->id] = prologue->add(instruction->with_operands(copies_of(instruction->operands)));
  }
  prologue->results = copies_of(kept);
  prologue->remove_dead();

  auto next = kept.begin();
  entry.rewrite([&](const Instruction& instruction) {
    return next != kept.end() && *next == &instruction ? entry.add_parameter((*next++)->shape) : nullptr;
  });
  entry.remove_dead();
  return prologue;
}

void bind_prologue(Computation& entry, const std::vector<Literal>& results) {
  for (auto result = results.rbegin(); result != results.rend(); ++result) {
    entry.parameters.back()->opcode = Opcode::kConstant;
    entry.parameters.back()->attributes = *result;
    entry.parameters.pop_back();
  }
}

}  // namespace stretto
