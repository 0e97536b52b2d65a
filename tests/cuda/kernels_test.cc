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

TEST(Nests, LargeArraysAreReadAndWrittenInWholeSectors) {
  for (const char* body : {
           "x = f32[300,256] parameter(0)\n y = add(x, x)",
           "x = f32[65537] parameter(0)\n y = add(x, x)",
           "x = f32[3,72,104] parameter(0)\n t = transpose(x), dimensions={0,2,1}\n y = add(t, t)",
           "x = f32[37,1024] parameter(0)\n y = reduce(x, zero), dimensions={1}, to_apply=add",
           "x = f32[1031,64] parameter(0)\n y = reduce(x, zero), dimensions={0}, to_apply=add",
           "x = f32[1031,64] parameter(0)\n y = reduce(x, zero), dimensions={0}, to_apply=max",
           "x = f32[131072] parameter(0)\n y = reduce(x, zero), dimensions={0}, to_apply=add",
       }) {
    const ptx::Counts counts = counts_of(body);
    EXPECT_GT(counts.global_bytes, 0) << body;
    // The arrays start in the middle of a sector, so a run of 64 bytes touches three.
    EXPECT_LE(counts.global_sectors * 32, counts.global_bytes * 8 / 5) << body;
  }
}

TEST(Nests, SumsFollowTheTreeAtOddSizes) {
  for (const char* shape : {"1,15", "2,17", "33,255", "3,257", "5,513", "1,70001", "40,1027"}) {
    for (const char* dim : {"0", "1"}) {
      counts_of(std::string("x = f32[") + shape + "] parameter(0)\n y = reduce(x, zero), to_apply=add, dimensions={" +
                dim + "}");
    }
  }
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

TEST(Routines, AlongLines) {
  counts_of("x = f32[2,66000] parameter(0)\n y = cumulative(x), dimensions={1}, reverse=true, to_apply=add");
  counts_of("x = f32[3,1001] parameter(0)\n y = topk(x), k=7, largest=true");
}

TEST(Kernels, RandomProgramsEqualTheInterpreter) {
  for (int seed = 0; seed < 150; ++seed) {
    random::Program program = random::random_program(seed);
    EXPECT_EQ(fault_of_kernels(std::move(program.module), program.arguments), "") << "seed " << seed;
  }
}

}  // namespace
}  // namespace stretto::cuda
