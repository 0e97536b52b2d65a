#include "passes/rewrites.h"

#include "ir/hlo_parser.h"
#include "ir/hlo_printer.h"
#include "ir/verifier.h"
#include "random/arrays.h"
#include "random/check.h"

namespace stretto {
namespace {

constexpr int kSeeds = 8;

// The parameters, and then the rest as a depth-first walk from the results finishes them.
void order_by_structure(Computation& computation) {
  computation.remove_dead();
  std::vector<Instruction*> order = computation.parameters;
  const std::function<void(Instruction*)> visit = [&](Instruction* instruction) {
    if (contains(order, instruction)) return;
    for (Instruction* operand : instruction->operands) visit(operand);
    order.push_back(instruction);
  };
  for (Instruction* result : computation.results) visit(result);
  computation.reorder(order);
}

std::string structure_of(Module module) {
  for_each_sequence(*module.entry, order_by_structure);
  return print_hlo(*module.entry, {.metadata = false, .names = false});
}

}  // namespace

void expect_same_graph(const Module& actual, const char* expected) {
  EXPECT_EQ(structure_of(actual.clone()), structure_of(parse_hlo(expected)));
}

std::string changed_bits(const random::Program& before, const Module& after) {
  verify(after);
  const std::vector<Literal> expected = random::expected_results(before);
  const std::vector<Literal> actual = random::expected_results({after.clone(), before.arguments});
  if (actual.size() != expected.size()) return "the number of results changed";
  std::string faults;
  for (size_t i = 0; i < expected.size(); ++i) {
    const bool same_shape = expected[i].shape() == actual[i].shape();
    faults += same_shape ? random::difference(expected[i], actual[i]) : "a result changed shape";
  }
  return faults;
}

void expect_same_bits(const Module& before, const Module& after) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    random::Random random(seed);
    random::Program program{before.clone()};
    for (const Instruction* parameter : before.entry->parameters) {
      const random::Contents contents{.may_be_special = true, .index_limit = seed % 2 == 0 ? 0 : 6};
      program.arguments.push_back(random::random_literal(random, parameter->shape, contents));
    }
    EXPECT_EQ(changed_bits(program, after), "") << "seed " << seed;
  }
}

}  // namespace stretto
