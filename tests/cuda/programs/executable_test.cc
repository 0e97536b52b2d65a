// A GPU's executable as a whole: its stored code, its memory, and how its runs fail.
#include <gmock/gmock.h>

#include "base/error.h"
#include "compiler/pipeline.h"
#include "compiler/serialise.h"
#include "cuda/programs/on_gpu.h"
#include "cuda/programs/samples.h"
#include "ir/hlo_parser.h"
#include "random/check.h"

namespace stretto::cuda {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(GpuExecutable, StoredCodeIsUsedOnlyIfItIsWholeAndThisPrograms) {
  const random::Program program = program_of(smoothing_loop("3"));
  const std::string code = compile(program.module.clone(), gpu_flags())->stored_code();
  const std::pair<std::string, const char*> cases[] = {
      {code, "stored\n"},
      {code.substr(0, code.size() - 1), "generated\n"},
      {compile(parse_hlo(chain_of(1)), gpu_flags())->stored_code(), "generated\n"},
      {compile(program.module.clone(), {})->stored_code(), "generated\n"}};
  for (const auto& [stored, origin] : cases) {
    const std::unique_ptr<Executable> executable = compile(program.module.clone(), gpu_flags(), stored);
    EXPECT_THAT(executable->describe_plan(), EndsWith(origin));
    EXPECT_EQ(executable->stored_code(), code);
    const GpuArrays arrays(*executable, program.arguments);
    arrays.run();
    EXPECT_EQ(arrays.fault(random::expected_results(program)), "");
  }
}

TEST(GpuExecutable, TheCacheKeyNamesTheGpu) {
  const GpuDescription& gpu = local_gpus()[0]->description();
  EXPECT_THAT(describe_target(gpu_flags()), HasSubstr(fmt::format("{}, sm_{}", gpu.name, gpu.architecture)));
  EXPECT_THAT(describe_target({}), testing::Not(HasSubstr("sm_")));
}

TEST(GpuExecutable, ItRefusesTheHostAndOlderGpus) {
  const random::Program program = program_of(chain_of(1));
  GpuDescription newer = local_gpus()[0]->description();
  newer.architecture += 10;
  const std::unique_ptr<Executable> executable = compile_for_gpu(newer, program.module.clone(), gpu_flags());
  EXPECT_THAT([&] { executable->run({}, {}, {}); }, ThrowsMessage<Error>(EndsWith("cannot run on the host")));
  EXPECT_THAT([&] { GpuArrays(*executable, program.arguments).run(); }, ThrowsMessage<Error>(EndsWith(newer.name)));
}

TEST(GpuExecutable, ItLeavesNoMemoryBehind) {
  const int64_t before = local_gpus()[0]->memory_stats().bytes_in_use;
  EXPECT_EQ(fault_on_gpu(program_of(smoothing_loop("3"))), "");
  EXPECT_EQ(local_gpus()[0]->memory_stats().bytes_in_use, before);
}

TEST(GpuExecutable, LackOfMemoryIsAnErrorThatALaterRunSurvives) {
  const random::Program program = program_of(smoothing_loop("3"));
  EXPECT_THAT([&] { compile(program.module.clone(), gpu_flags("--stretto_memory_limit_bytes=5000")); },
              ThrowsMessage<Error>(HasSubstr("stretto_memory_limit_bytes")));
  const std::unique_ptr<Executable> executable = compile(program.module.clone(), gpu_flags());
  const GpuArrays arrays(*executable, program.arguments);
  local_gpus()[0]->limit_memory(1);
  EXPECT_THAT([&] { arrays.run(); }, ThrowsMessage<Error>(HasSubstr("Out of memory")));
  local_gpus()[0]->limit_memory(0);
  arrays.run();
  EXPECT_EQ(arrays.fault(random::expected_results(program)), "");
}

// Kernels are reported as they end, so this cancels a run that is under way.
struct Canceller : StepObserver {
  void step_ran(const Instruction&, int64_t, int64_t) override { cancelled = true; }
  std::atomic<bool> cancelled = false;
};

TEST(GpuExecutable, EndlessLoopsCanBeCancelled) {
  const random::Program programs[] = {program_of(smoothing_loop("2000000000")),
                                      with_bound(program_of(smoothing_loop()), 2'000'000'000)};
  for (const random::Program& program : programs) {
    const std::unique_ptr<Executable> executable = compile(program.module.clone(), gpu_flags());
    Canceller canceller;
    const GpuArrays arrays(*executable, program.arguments);
    EXPECT_THAT([&] { arrays.run({.observer = &canceller, .cancelled = &canceller.cancelled}); },
                ThrowsMessage<Error>(HasSubstr("cancelled")));
  }
  EXPECT_EQ(fault_on_gpu(program_of(chain_of(2))), "");
}

TEST(GpuExecutable, AKernelsFaultIsAnError) {
  if (test_gpu::is_real()) GTEST_SKIP() << "a real GPU is of no use after a fault";
  for (int kernels : {1, 6}) {
    const std::unique_ptr<Executable> executable = compile(parse_hlo(chain_of(kernels)), chain_flags());
    void* const nowhere[] = {nullptr, nullptr};
    EXPECT_THAT([&] { executable->run(nowhere, std::span(nowhere, 1), {.accelerator = local_gpus()[0]}); },
                ThrowsMessage<Error>(HasSubstr("CUDA_ERROR")));
    EXPECT_NE(test_gpu::take_fault(), "");
  }
}

}  // namespace
}  // namespace stretto::cuda
