// Random programs on a GPU. STRETTO_TEST_SEEDS=FIRST:END asks for other seeds than the usual few.
#include <cstdio>

#include <gtest/gtest.h>

#include "compiler/pipeline.h"
#include "cuda/programs/on_gpu.h"
#include "ir/builder.h"
#include "random/check.h"
#include "random/variation.h"

namespace stretto::cuda {
namespace {

// Tensor cores round in their own way, and what follows a product would magnify that. The kernels' tests have those.
void keep_off_tensor_cores(Computation& computation) {
  computation.rewrite([&](Instruction& instruction) -> Instruction* {
    if (!instruction.is(Opcode::kDot) && !instruction.is(Opcode::kConvolution)) return nullptr;
    for (Instruction*& operand : instruction.operands) {
      if (is_narrow_float(operand->shape.type)) operand = Builder(computation).convert(operand, ElementType::kF32);
    }
    return nullptr;
  });
}

// An odd seed also gets random flags, tuner picks and subnormal mode.
std::string fault_of_seed(int seed) try {
  random::Program program = random::random_program(seed);
  for_each_sequence(*program.module.entry, keep_off_tensor_cores);
  Flags flags = gpu_flags("--xla_gpu_enable_triton_gemm=true");
  random::RandomTuner tuner(seed);
  const bool varies = seed % 2 == 1;
  if (varies) {
    flags.sources.erase("stretto_subnormals");
    random::vary_flags(flags, seed);
  }
  const random::ByDevice expected = random::settle_subnormals(
      flags, [&](Subnormals mode) { return random::ByDevice{random::expected_results(program, mode)}; });
  const std::unique_ptr<Executable> executable = compile(program.module.clone(), flags, {}, varies ? &tuner : nullptr);
  const GpuArrays arrays(*executable, program.arguments);
  arrays.run();
  const std::string fault = arrays.fault(expected[0]);
  return fault.empty() ? "" : fault + "\n" + executable->describe_plan();
} catch (const std::exception& error) {
  return error.what();
}

TEST(GpuRandomPrograms, EqualTheInterpreter) {
  int first = 1000, end = 1060;
  if (const char* seeds = std::getenv("STRETTO_TEST_SEEDS")) ASSERT_EQ(std::sscanf(seeds, "%d:%d", &first, &end), 2);
  for (int seed = first; seed < end; ++seed) {
    ASSERT_EQ(fault_of_seed(seed), "") << "STRETTO_TEST_SEEDS=" << seed << ":" << seed + 1;
  }
}

}  // namespace
}  // namespace stretto::cuda
