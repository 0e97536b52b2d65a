// The recipes and their kernels against the oracle, and what the flags do to their messages.
#include <regex>

#include "comm/random_collectives.h"
#include "cuda/collectives/gpu_job.h"
#include "ir/hlo_printer.h"

namespace stretto::pretend {
namespace {

class Layouts : public ::testing::TestWithParam<Dims> {};

TEST_P(Layouts, RandomCollectivesGiveTheOraclesBitsUnderAnyFlags) {
  const Dims& processes = GetParam();
  STRETTO_NEEDS_GPUS(processes.size());
  const char* asked = std::getenv("STRETTO_COLLECTIVE_SEEDS");
  GpuJob job(processes);
  for (int seed = 0; seed < (asked != nullptr ? std::stoi(asked) : 20) && !HasFailure(); ++seed) {
    random::Random random(seed * 1000 + processes.size() * 10 + processes.back());
    const auto [module, arguments, flags] = random_collectives(random, processes, 200);
    EXPECT_EQ(job.fault_of(module, arguments, flags), "") << "seed " << seed << "\n" << print_hlo(module);
  }
}

INSTANTIATE_TEST_SUITE_P(Of, Layouts,
                         ::testing::Values(Dims{0, 0}, Dims{0, 0, 0, 0}, Dims(7, 0), Dims{0, 1, 2}, Dims{0, 0, 1, 1},
                                           Dims{0, 0, 0, 1, 2}, Dims{0, 0, 1, 1, 2, 2}, Dims{0, 0, 0, 1, 1, 1},
                                           Dims{0, 0, 1, 1, 2, 2, 3, 3}));

Module one_collective(int devices, const std::string& shape, const std::string& line) {
  return module_of(devices, fmt::format("x = {} parameter(0)\ny = {}", shape, line));
}

// The first group of each match in the plan's text.
std::vector<std::string> found_in(const Executable& executable, const std::string& pattern) {
  const std::string text = executable.describe_plan();
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), {}};
}

using Texts = std::vector<std::string>;

TEST(Recipes, ProcessesReduceTheirSubtreesFirstAndSendThemUnrounded) {
  STRETTO_NEEDS_GPUS(6);
  const Flags flags = {.sparse_reduction_bytes = 0};
  const auto trees_of = [&](const Dims& processes) {
    GpuJob job(processes);
    const Module module = one_collective(static_cast<int>(processes.size()), "bf16[960]", "all-reduce(x)");
    EXPECT_EQ(job.fault_of(module, arguments_for(module), flags), "");
    return found_in(*job.compile(module, flags), "tree of (\\S+)");
  };
  EXPECT_EQ(trees_of({0, 0, 0, 1, 1, 1}), Texts({"bf16[3,320]", "f32[2,160]"}));
  // Halving six ranks cuts through the second process.
  EXPECT_EQ(trees_of({0, 0, 1, 1, 2, 2}), Texts({"bf16[6,160]"}));
  EXPECT_EQ(trees_of({0, 1, 0, 1}), Texts({"bf16[4,240]"}));
}

TEST(Recipes, ALargeOperandIsReducedWhereItLiesAndSmallOnesTogether) {
  STRETTO_NEEDS_GPUS(2);
  GpuJob job({0, 0});
  const Module module = module_of(2, R"(a = f64[131072] parameter(0)  b = f64[3] parameter(1)  c = f64[2,4] parameter(2)
      s = all-reduce(a, b, c)  x = get-tuple-element(s), index=0  y = get-tuple-element(s), index=1
      z = get-tuple-element(s), index=2  r = tuple(x, y, z))");
  EXPECT_EQ(job.fault_of(module, arguments_for(module)), "");
  const auto executable = job.compile(module);
  EXPECT_EQ(found_in(*executable, "tree of (\\S+)"), Texts({"f64[2,65536]", "f64[2,6]"}));
  EXPECT_EQ(found_in(*executable, "(exchange):").size(), 2);
  EXPECT_LT(executable->stats().temporary_bytes, (1 << 20) + 1024);
}

TEST(Recipes, MegascaleFlagsShapeWhatCrossesProcesses) {
  STRETTO_NEEDS_GPUS(2);
  const auto sends = [](const Dims& processes, const std::string& line, const Flags& flags) {
    GpuJob job(processes);
    const Module module = one_collective(2, "f32[1000]", line);
    EXPECT_EQ(job.fault_of(module, arguments_for(module), flags), "");
    return found_in(*job.compile(module, flags), "send (\\d+) bytes");
  };
  const std::string permute = "collective-permute(x), source_target_pairs={{0,1}}";
  EXPECT_EQ(sends({0, 1}, permute, {.chunk_bytes = 1500}), Texts({"1500", "1500", "1000"}));
  EXPECT_EQ(sends({0, 1}, permute, {.chunk_bytes = 0}), Texts({"4000"}));
  EXPECT_EQ(sends({0, 0}, permute, {.chunk_bytes = 1500}), Texts({"4000"}));
  EXPECT_EQ(sends({0, 1}, "all-gather(x), dimensions={0}", {.target_dma_bytes = 1900}), Texts({"2000", "2000"}));
  // A sole reducer sends only the result.
  EXPECT_EQ(sends({0, 1}, "all-reduce(x)", {.sparse_reduction_bytes = 2001}), Texts({"4000"}));
  EXPECT_EQ(sends({0, 1}, "all-reduce(x)", {.sparse_reduction_bytes = 2000}), Texts({"2000", "2000"}));
  EXPECT_EQ(sends({0, 1}, "all-reduce(x)", {.sparse_reduction_bytes = 0, .max_reduction_shard_bytes = 1200}),
            Texts({"1200", "800", "2000"}));
}

}  // namespace
}  // namespace stretto::pretend
