#include "ir/unique_names.h"

#include <fmt/core.h>

#include "ir/hlo/nodes.h"

namespace stretto {
namespace {

bool is_keyword(std::string_view name) {
  constexpr std::string_view kKeywords[] = {"ENTRY", "ROOT",    "HloModule",  "true",   "false",  "inf",
                                            "nan",   "maximal", "replicated", "manual", "unknown"};
  return contains(std::span(kKeywords), name) || element_type_named(name);
}

}  // namespace

std::string UniqueNames::take(const std::string& wanted) {
  std::string name = wanted;
  while (is_keyword(name) || repeats_.contains(name)) name = fmt::format("{}.{}", wanted, ++repeats_[wanted]);
  repeats_[name] = 0;
  return name;
}

void name_uniquely(Computation& entry) {
  UniqueNames names;
  for_each_sequence(entry, [&](Computation& computation) {
    for (const auto& instruction : computation.instructions()) {
      const bool is_step =
          !instruction->operands.empty() || !instruction->bodies.empty() || instruction->is(Opcode::kCustomCall);
      if (is_step && !instruction->is(Opcode::kGetTupleElement))
        instruction->name = names.take(hlo::legal_name(instruction->name, name_of(instruction->opcode)));
    }
  });
}

}  // namespace stretto
