#include <bit>
#include <cmath>

#include <gtest/gtest.h>

#include "numerics/accuracy.h"
#include "numerics/version.h"

namespace stretto {
namespace {

TEST(MathTest, IsWithinTwoUlp) {
  for (const MathFunction& function : math_functions()) {
    for (const ElementType type : {ElementType::kF32, ElementType::kF64}) {
      for (const Subnormals subnormals : {Subnormals::kKeep, Subnormals::kFlush}) {
        const WorstCase worst = sample_error(function, type, subnormals, 30000);
        EXPECT_LE(worst.ulps, function.opcode == Opcode::kRemainder ? 0 : 2)
            << name_of(function.opcode) << " on " << name_of(type) << " at " << std::hexfloat << worst.x << ", "
            << worst.y;
      }
    }
  }
}

template <typename F>
uint64_t hash_of_results(ElementType type) {
  std::vector<F> xs;
  for (int i = -2000; i < 2000; ++i) xs.push_back(std::ldexp(static_cast<F>(i) / 997, i % 3 == 0 ? i % 50 : 0));
  const std::vector<F> ys(xs.rbegin(), xs.rend());
  uint64_t hash = 0;
  for (const MathFunction& function : math_functions()) {
    for (const double result : Operation{function.opcode, type}.on<F>(xs, ys)) {
      hash = hash_combine(hash, std::isnan(result) ? 1 : std::bit_cast<uint64_t>(result));
    }
  }
  return hash;
}

// If a change is meant to alter these hashes, raise the version with them.
TEST(MathTest, BitsAreThoseOfTheVersion) {
  EXPECT_EQ(kNumericsVersion, 1);
  EXPECT_EQ(hash_of_results<float>(ElementType::kF32), 8298986822144736481U);
  EXPECT_EQ(hash_of_results<double>(ElementType::kF64), 10531877585636006169U);
}

}  // namespace
}  // namespace stretto
