#include <gtest/gtest.h>

#include "cuda/kernel_harness.h"
#include "random/program.h"

namespace stretto::cuda {
namespace {

TEST(Kernels, RandomProgramsEqualTheInterpreter) {
  for (int seed = 0; seed < 150; ++seed) {
    random::Program program = random::random_program(seed);
    EXPECT_EQ(fault_of_kernels(std::move(program.module), program.arguments), "") << "seed " << seed;
  }
}

}  // namespace
}  // namespace stretto::cuda
