#include "random/program.h"

#include "base/error.h"
#include "ir/verifier.h"
#include "random/kinds.h"

namespace stretto::random {
namespace {

struct Size {
  int64_t elements;
  int64_t most_operations;
  int weight;
};

constexpr Size kSizes[] = {{4, 16, 6}, {16, 16, 14}, {100, 14, 18}, {1200, 14, 30}, {12000, 10, 22}, {250000, 6, 10}};

std::vector<Kind> all_kinds() {
  std::vector<Kind> kinds;
  for (auto table : {elementwise_kinds, movement_kinds, indexing_kinds, reduction_kinds, sorting_kinds,
                     contraction_kinds, linear_algebra_kinds, motif_kinds, control_kinds}) {
    kinds = joined(kinds, table());
  }
  return kinds;
}

std::vector<Kind> kinds_for_one_program(Random& random, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (!contains(kind_names(), name)) fail(ErrorCode::kInvalidArgument, "there is no kind called '{}'", name);
  }
  std::vector<Kind> kinds = all_kinds();
  if (!names.empty()) std::erase_if(kinds, [&](const Kind& kind) { return !contains(names, kind.name); });
  // A program that favours a few kinds stacks them up in ways that an even mix seldom does.
  if (random.percent(60)) {
    for (Kind& kind : kinds) kind.weight *= random.percent(12) ? 20 : 1;
  }
  return kinds;
}

Values choose_results(Scope& scope) {
  Values results = scope.unread();
  while (results.empty() || scope.random.percent(25)) results.push_back(scope.any());
  return pick(results, scope.random.shuffled(count_to(std::ssize(results))));
}

Dims choose_donations(Random& random, const Computation& entry) {
  Dims donations;
  for (const Instruction* result : entry.results) {
    Dims donors;
    for (const Instruction* parameter : entry.parameters) {
      const bool fits =
          parameter->shape.type == result->shape.type && parameter->shape.bytes() == result->shape.bytes();
      if (fits && !contains(donations, parameter->position())) donors.push_back(parameter->position());
    }
    donations.push_back(donors.empty() || random.percent(15) ? -1 : random.one_of(donors));
  }
  return std::count(donations.begin(), donations.end(), -1) == std::ssize(donations) ? Dims{} : donations;
}

}  // namespace

std::vector<std::string> kind_names() {
  std::vector<std::string> names;
  for (const Kind& kind : all_kinds()) names.emplace_back(kind.name);
  return names;
}

Program random_program(uint64_t seed, const std::vector<std::string>& kinds) {
  Setting setting{Random(Random(seed).bits())};
  Random& random = setting.random;
  const Size& size = random.weighted(kSizes);
  setting.kinds = kinds_for_one_program(random, kinds);
  setting.elements = size.elements;
  if (random.percent(60)) setting.main_type = random_type(random);
  setting.has_special_values = random.percent(30);
  setting.has_empty_arrays = random.percent(4);

  Program program{{fmt::format("seed_{}", seed), std::make_unique<Computation>()}};
  Computation& entry = *program.module.entry;
  Scope scope(entry, setting, program.arguments);
  scope.grow(random.between(1, size.most_operations));
  entry.results = choose_results(scope);
  for_each_sequence(entry, [](Computation& computation) { computation.remove_dead(); });
  if (random.percent(50)) program.module.donated_parameters = choose_donations(random, entry);
  program.threads = random.one_of({1, 2, 3, 7});
  verify(program.module);
  return program;
}

}  // namespace stretto::random
