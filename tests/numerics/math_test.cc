#include <gtest/gtest.h>

#include "numerics/accuracy.h"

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

}  // namespace
}  // namespace stretto
