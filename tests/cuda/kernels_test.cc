#include <gtest/gtest.h>

#include "cuda/candidates.h"
#include "random/program.h"

namespace stretto::cuda {
namespace {

// Unlike the test of whole programs, this has their products on tensor cores.
TEST(Kernels, OfRandomProgramsEqualTheInterpreter) {
  for (int seed = 0; seed < 40; ++seed) {
    random::Program program = random::random_program(seed);
    CandidateSweep sweep{.mixtures = 1, .tries_each = false, .seed = static_cast<uint64_t>(seed)};
    EXPECT_EQ(fault_of_candidates(std::move(program.module), program.arguments, sweep), "") << "seed " << seed;
  }
}

}  // namespace
}  // namespace stretto::cuda
