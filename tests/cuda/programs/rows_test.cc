// Reductions of rows that share a kernel with what reads them.
#include <gtest/gtest.h>

#include "base/error.h"
#include "compiler/pipeline.h"
#include "cuda/programs/on_gpu.h"

namespace stretto::cuda {
namespace {

const std::string kCombiners = R"(
    sum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = add(a, b) }
    most { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = maximum(a, b) })";

// The stages that follow another in its kernel. The program must give the interpreter's bits.
int followers_in(const std::string& lines, std::string_view flag_text = {}) {
  const random::Program program = program_of(kCombiners + "ENTRY main { zero = f32[] constant(0)" + lines + "}");
  const Flags flags = gpu_flags(flag_text);
  EXPECT_EQ(fault_on_gpu(program, flags), "") << lines;
  const std::string plan = compile(program.module.clone(), flags)->describe_plan();
  int count = 0;
  for (size_t at = 0; (at = plan.find("row by row", at)) != std::string::npos; ++at) ++count;
  return count;
}

std::string softmax(std::string_view type, int rows, int columns) {
  return fmt::format(R"(
      given = {0}[{1},{2}] parameter(0)  x = f32[{1},{2}] convert(given)
      m = reduce(x, zero), dimensions={{1}}, to_apply=most  ms = f32[{1},{2}] broadcast(m), dimensions={{0}}
      d = subtract(x, ms)  e = exponential(d)
      s = reduce(e, zero), dimensions={{1}}, to_apply=sum  ss = f32[{1},{2}] broadcast(s), dimensions={{0}}
      y = divide(e, ss)  ROOT r = {0}[{1},{2}] convert(y))",
                     type, rows, columns);
}

TEST(GpuRows, SoftmaxIsOneKernelUnlessTheFlagForbids) {
  for (const auto& [rows, columns] : {std::pair{1, 300}, {3, 4097}, {37, 64}, {269, 33}, {1101, 48}, {20, 1024}}) {
    for (const char* type : {"f32", "bf16"}) EXPECT_EQ(followers_in(softmax(type, rows, columns)), 2) << rows << type;
  }
  EXPECT_EQ(followers_in(softmax("f32", 37, 64), "--xla_tpu_rwb_fusion=false"), 0);
  EXPECT_EQ(followers_in(softmax("f32", 2, 9000)), 0) << "it would leave the GPU idle";
}

TEST(GpuRows, RowsMayHaveSeveralDimensionsAndStagesOtherLengths) {
  EXPECT_EQ(followers_in(R"(
      x = f32[5,7,3,40] parameter(0)  w = f32[99] parameter(1)  t = tanh(x)
      s = reduce(t, zero), dimensions={2,3}, to_apply=sum  ss = f32[5,7,99] broadcast(s), dimensions={0,1}
      ws = f32[5,7,99] broadcast(w), dimensions={2}  y = multiply(ss, ws)  ROOT r = tuple(s, y))"),
            1);
}

TEST(GpuRows, WhatReadsAnotherRowsSumGetsItsOwnKernel) {
  const std::string sums = "x = f32[70,70] parameter(0)  s = reduce(x, zero), dimensions={1}, to_apply=sum ";
  for (const char* spread : {"ss = f32[70,70] broadcast(s), dimensions={1}",
                             "t = reverse(s), dimensions={0}  ss = f32[70,70] broadcast(t), dimensions={0}"}) {
    EXPECT_EQ(followers_in(sums + spread + " ROOT y = subtract(x, ss)"), 0) << spread;
  }
}

// STRETTO_ROW_PROGRAMS asks for more.
TEST(GpuRows, RandomProgramsThatHaveSuchAKernel) {
  const char* asked = std::getenv("STRETTO_ROW_PROGRAMS");
  const int wanted = asked != nullptr ? std::stoi(asked) : 10;
  int found = 0;
  for (int seed = 0; found < wanted && seed < 20 * wanted; ++seed) {
    const random::Program program =
        random::random_program(seed, {"softmax", "layer-norm", "reduce-broadcast", "reduce", "argmax", "arithmetic"});
    if (std::ranges::any_of(program.arguments, [](const Literal& it) { return it.shape().elements() > 20'000; }))
      continue;
    if (compile(program.module.clone(), gpu_flags())->describe_plan().find("row by row") == std::string::npos) continue;
    EXPECT_EQ(fault_on_gpu(program), "") << seed;
    ++found;
  }
  EXPECT_EQ(found, wanted);
}

}  // namespace
}  // namespace stretto::cuda
