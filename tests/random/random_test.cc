#include <cmath>

#include <gtest/gtest.h>

#include "ir/builder.h"
#include "ir/elements.h"
#include "ir/hlo_parser.h"
#include "ir/hlo_printer.h"
#include "random/check.h"
#include "random/shrink.h"

namespace stretto::random {
namespace {

constexpr int kSeeds = 400;

// A crash ends this test; `random_programs` survives one, and names its seed.
TEST(RandomPrograms, CompiledResultsEqualTheInterpreters) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    EXPECT_EQ(fault_of(random_program(seed)), "") << "random_programs --first " << seed << " --count 1";
  }
}

TEST(RandomPrograms, GiveTheSameResultsOnRandomMeshes) {
  for (int seed = 0; seed < 150; ++seed) {
    Program program = random_program(seed);
    program.mesh = seed;
    EXPECT_EQ(fault_of(program), "") << "random_programs --meshes 1 --first " << seed << " --count 1";
  }
}

TEST(RandomPrograms, GiveTheSameResultsWithAnyFlagsAndTunerPicks) {
  for (int seed = 500; seed < 600; ++seed) {
    Program program = random_program(seed);
    program.variation = seed;
    if (seed % 2 == 1) program.mesh = seed;
    EXPECT_EQ(fault_of(program), "") << "random_programs --vary 1 --first " << seed << " --count 1";
  }
}

TEST(RandomPrograms, RepeatAndSurviveAsText) {
  for (int seed = 0; seed < 100; ++seed) {
    const Program program = random_program(seed);
    const std::string text = print_hlo(program.module, {.names = false});
    EXPECT_TRUE(random_program(seed).arguments == program.arguments) << seed;
    EXPECT_EQ(print_hlo(parse_hlo(text), {.names = false}), text) << seed;
  }
}

// Flips the sign of each NaN that an operation gives, as a compiler may.
void flip_nans(Computation& computation) {
  computation.rewrite([&](Instruction& old) -> Instruction* {
    if (!is_float(old.shape.type) || old.operands.empty()) return nullptr;
    Builder builder(computation);
    Instruction* value = computation.add(old.with_operands(old.operands));
    return builder.select(builder.compare(Direction::kEq, value, value), value, builder.unary(Opcode::kNegate, value));
  });
  computation.remove_dead();
}

TEST(RandomPrograms, DoNotDependOnTheSignOfANan) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    Program program = random_program(seed);
    const std::vector<Literal> expected = expected_results(program);
    for_each_sequence(*program.module.entry, flip_nans);
    const std::vector<Literal> actual = expected_results(program);
    for (size_t i = 0; i < expected.size(); ++i) EXPECT_EQ(difference(expected[i], actual[i]), "") << seed;
  }
}

TEST(RandomPrograms, MostResultsAreFinite) {
  int results = 0;
  int finite = 0;
  for (int seed = 0; seed < 100; ++seed) {
    for (const Literal& result : expected_results(random_program(seed))) {
      if (result.shape().elements() == 0) continue;
      ++results;
      finite += std::isfinite(element_value(result, result.shape().elements() / 2)) ? 1 : 0;
    }
  }
  EXPECT_GT(finite, results * 9 / 10);
}

TEST(RandomPrograms, ShrinkingLeavesTheOperationAtFault) {
  const auto has_dot = [](const Program& program) {
    return print_hlo(program.module).find(" dot(") != std::string::npos;
  };
  for (int seed = 0; seed < 10; ++seed) {
    Program program = random_program(seed, {"dot", "arithmetic", "reduce", "conditional"});
    if (!has_dot(program)) continue;
    program = shrunk(std::move(program), has_dot);
    EXPECT_LE(program.module.entry->size(), 3) << print_hlo(program.module);
    EXPECT_EQ(expected_results(program).size(), 1);
  }
}

}  // namespace
}  // namespace stretto::random
