// Keeps the fuzzers' targets working between runs of ./dev fuzz, which gives them far more inputs.
#include <gtest/gtest.h>

#include "fuzz/mutate_text.h"
#include "fuzz/targets.h"
#include "random/random.h"

namespace stretto::fuzz {
namespace {

std::string damaged(std::string input, const Target& target, uint64_t seed) {
  random::Random random(seed);
  if (target.is_text && random.percent(70)) return mutate_text(std::move(input), seed);
  const int64_t position = random.between(0, std::ssize(input) - 1);
  input[position] = static_cast<char>(random.bits());
  return random.percent(20) ? input.substr(0, position) : input;
}

TEST(Targets, AcceptTheirSeedsAndSurviveDamageToThem) {
  for (const Target& target : targets()) {
    SCOPED_TRACE(target.name);
    const Seeds seeds = target.seeds();
    EXPECT_GT(std::ranges::count_if(seeds, target.run), std::ssize(seeds) / 2);
    int refused = 0;
    for (uint64_t seed = 0; seed < 200; ++seed) {
      const std::string input = damaged(seeds[seed % seeds.size()], target, seed);
      EXPECT_NO_THROW(refused += target.run(input) ? 0 : 1) << testing::PrintToString(input);
    }
    EXPECT_GT(refused, 0);
  }
}

}  // namespace
}  // namespace stretto::fuzz
