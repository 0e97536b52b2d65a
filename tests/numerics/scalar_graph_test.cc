#include <gtest/gtest.h>

#include "numerics/float_mode.h"
#include "numerics/scalar_evaluator.h"
#include "numerics/scalar_operators.h"

namespace stretto {
namespace {

using enum ScalarType;

TEST(ScalarGraphTest, MakesEqualNodesOnce) {
  ScalarGraph graph;
  const Scalar x = graph.input(kF32, 0);
  const Scalar first = x + 1;
  for (int i = 0; i < 1000; ++i) graph.integer(kI32, i);
  EXPECT_EQ((1 + x).id, first.id);
  EXPECT_NE((x - 1).id, (1 - x).id);
}

TEST(ScalarGraphTest, SimplifiesOnlyWhatIsExact) {
  ScalarGraph graph;
  const Scalar x = graph.input(kF32, 0);
  const Scalar i = graph.input(kI32, 1);
  EXPECT_EQ(((i + 3 - 3) * 1 & -1).id, i.id);
  EXPECT_EQ(bitcast(bits_of(x), kF32).id, x.id);
  EXPECT_EQ(select(lt(like(i, 2), 3), x, 0).id, x.id);
  EXPECT_EQ(real_value(fma(like(x, 2), 3, 4)), 10);
  EXPECT_NE((x + 0).id, x.id);
  EXPECT_FALSE(eq(x, x).is_constant());
  EXPECT_FALSE((like(x, 0x1p-100) * 0x1p-40).is_constant());
}

TEST(ScalarEvaluatorTest, ReadsStridedColumnsAndWritesInPlace) {
  ScalarGraph graph;
  const Scalar x = graph.input(kI32, 0);
  const std::array results = {x * graph.input(kI32, 1) + 7, x};
  ScalarEvaluator evaluator(graph, results);
  for (const int count : {1, 0, 3, 256, 1000, 2}) {
    std::vector<int32_t> values(2 * count + 2);
    for (int i = 0; i < count; ++i) values[2 * i] = i;
    const int32_t factor = 5;
    evaluator.run(std::array<InputColumn, 2>{{{values.data(), 8}, {&factor, 0}}},
                  std::array<OutputColumn, 2>{{{values.data(), 8}, {&values[1], 8}}}, count);
    for (int i = 0; i < count; ++i) ASSERT_EQ(std::pair(values[2 * i], values[2 * i + 1]), std::pair(5 * i + 7, i));
    EXPECT_EQ(values[2 * count], 0);
  }
}

TEST(FloatModeTest, FlushesWithinItsScope) {
  const auto tiny_product = [] {
    volatile float factor = 0x1p-70;
    return std::bit_cast<uint32_t>(factor * factor);
  };
  {
    const FloatModeScope flushing(Subnormals::kFlush);
    EXPECT_EQ(tiny_product(), 0);
    const FloatModeScope callback(flushing.outer());
    EXPECT_NE(tiny_product(), 0);
  }
  EXPECT_EQ(current_float_mode(), float_mode(Subnormals::kKeep));
}

}  // namespace
}  // namespace stretto
