#include "schedule/memory_orders.h"

#include <gtest/gtest.h>

namespace stretto {
namespace {

// Task i reads the values listed for it and writes value i. The last is the result.
struct Example {
  Example(const std::vector<std::pair<int64_t, std::vector<int>>>& tasks) {
    for (const auto& [bytes, reads] : tasks) {
      const auto id = static_cast<int>(groups.size());
      graph.values.push_back({bytes});
      graph.tasks.push_back({reads, {id}});
      groups.push_back({id});
    }
    graph.results = {{groups.back()[0]}};
  }

  Dependencies dependencies() const { return find_dependencies(graph, groups, false); }
  MemoryModel memory() const { return {graph, groups, false}; }

  TaskGraph graph;
  TaskOrder groups;
};

TEST(MemoryOrders, TheListTakesScalarsAndThenWhatGrowsLeast) {
  const Example example({{900, {}}, {100, {}}, {4, {}}, {50, {0}}, {200, {1}}, {8, {2, 3, 4}}});
  EXPECT_EQ(list_order(example.dependencies(), example.memory().profile()), (NodeOrder{2, 1, 4, 0, 3, 5}));
}

TEST(MemoryOrders, DepthFirstPrefersFanOutAndThenBytes) {
  const Example example({{100, {}}, {900, {}}, {50, {}}, {50, {2}}, {50, {2, 3}}, {8, {0, 1, 4}}});
  EXPECT_EQ(depth_first_order(example.dependencies(), example.memory().profile()), (NodeOrder{2, 3, 4, 1, 0, 5}));
}

TEST(MemoryOrders, PostOrderFollowsTheOperands) {
  const Example example({{100, {}}, {100, {}}, {100, {0}}, {100, {1}}, {8, {3, 2}}});
  EXPECT_EQ(post_order(example.dependencies()), (NodeOrder{1, 3, 0, 2, 4}));
}

TEST(MemoryOrders, TheSearchTakesTheLargeStepThatTheListPutsOff) {
  const Example example({{300, {}}, {900, {}}, {50, {1}}, {8, {0, 2}}});
  const NodeOrder listed = list_order(example.dependencies(), example.memory().profile());
  EXPECT_EQ(example.memory().use(listed).peak, 1250);
  EXPECT_EQ(example.memory().use(genetic_order(example.dependencies(), example.memory(), {listed})).peak, 950);
}

TEST(MemoryOrders, AReaderStaysAheadOfAnUpdateInPlace) {
  Example example({{900, {}}, {100, {0}}, {900, {0}}, {8, {2, 1}}});
  example.graph.tasks[2].overwrites = {{0, 2, true}};
  EXPECT_EQ(post_order(example.dependencies()), (NodeOrder{0, 1, 2, 3}));
  EXPECT_EQ(example.memory().use({0, 1, 2, 3}).peak, 1000);
}

}  // namespace
}  // namespace stretto
