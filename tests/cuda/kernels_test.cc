#include <fmt/core.h>
#include <gtest/gtest.h>

#include "cuda/kernel_harness.h"
#include "ir/hlo_parser.h"
#include "random/arrays.h"
#include "random/program.h"

namespace stretto::cuda {
namespace {

constexpr const char* kCombiners = R"(
  add { a = f32[] parameter(0)
        b = f32[] parameter(1)
        c = add(a, b) }
  max { a = f32[] parameter(0)
        b = f32[] parameter(1)
        c = maximum(a, b) }
)";

ptx::Counts counts_of(const std::string& body) {
  Module module = parse_hlo(std::string(kCombiners) + "ENTRY main {\n zero = f32[] constant(0)\n" + body + "\n}");
  random::Random random(1);
  std::vector<Literal> arguments;
  for (const Instruction* parameter : module.entry->parameters)
    arguments.push_back(random::random_literal(random, parameter->shape, {}));
  ptx::Counts counts;
  std::vector<std::string> on_host;
  EXPECT_EQ(fault_of_kernels(std::move(module), arguments, &counts, &on_host), "") << body;
  EXPECT_TRUE(on_host.empty()) << body;
  return counts;
}

// Each side is its sizes, and which of them the terms are.
std::string dot_of(const std::string& type, const Dims& left, const Dims& right, int left_terms, int right_terms) {
  const std::string result = type == "bf16" ? "f32" : type == "s8" ? "s32" : type;
  return fmt::format(
      "x = {0}[{1},{2}] parameter(0)\n y = {0}[{3},{4}] parameter(1)\n z = {5}[{6},{7}] dot(x, y), "
      "lhs_contracting_dims={{{8}}}, rhs_contracting_dims={{{9}}}",
      type, left[0], left[1], right[0], right[1], result, left[1 - left_terms], right[1 - right_terms], left_terms,
      right_terms);
}

TEST(Routines, DotsInEachLayoutAndType) {
  for (const std::string type : {"f32", "f64", "s8", "bf16"}) {
    for (const std::string& body : {dot_of(type, {33, 513}, {513, 17}, 1, 0), dot_of(type, {72, 40}, {72, 24}, 0, 0),
                                    dot_of(type, {70, 104}, {9, 104}, 1, 1)}) {
      EXPECT_EQ(counts_of(body).matrix_instructions > 0, type == "bf16") << body;
    }
  }
}

TEST(Routines, LargeTiles) {
  counts_of(dot_of("f32", {8200, 17}, {17, 130}, 1, 0));
  counts_of(dot_of("bf16", {8200, 24}, {24, 136}, 1, 0));
}

TEST(Kernels, RandomProgramsEqualTheInterpreter) {
  for (int seed = 0; seed < 150; ++seed) {
    random::Program program = random::random_program(seed);
    EXPECT_EQ(fault_of_kernels(std::move(program.module), program.arguments), "") << "seed " << seed;
  }
}

}  // namespace
}  // namespace stretto::cuda
