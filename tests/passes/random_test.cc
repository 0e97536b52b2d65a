#include "numerics/float_mode.h"
#include "passes/expand.h"
#include "passes/rewrites.h"
#include "passes/simplify.h"

namespace stretto {
namespace {

constexpr int kSeeds = 300;

TEST(RandomPrograms, KeepTheirBitsThroughSimplifyAndExpand) {
  const FloatModeScope mode(Subnormals::kKeep);
  for (int seed = 0; seed < kSeeds; ++seed) {
    const random::Program program = random::random_program(seed);
    Module module = program.module.clone();
    simplify(module);
    expand(module);
    EXPECT_EQ(changed_bits(program, module), "") << "seed " << seed;
  }
}

}  // namespace
}  // namespace stretto
