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
  EXPECT_EQ(fault_of_kernels(std::move(module), arguments, &counts), "") << body;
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

TEST(Nests, RandomProgramsEqualTheInterpreter) {
  for (int seed = 0; seed < 150; ++seed) {
    random::Program program = random::random_program(seed);
    EXPECT_EQ(fault_of_kernels(std::move(program.module), program.arguments), "") << "seed " << seed;
  }
}

}  // namespace
}  // namespace stretto::cuda
