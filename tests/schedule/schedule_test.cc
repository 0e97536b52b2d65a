#include <random>

#include <gtest/gtest.h>

#include "schedule/arena.h"
#include "schedule/buffers.h"
#include "schedule/order.h"

namespace stretto {
namespace {

constexpr int64_t kBytes = 10'000;

TaskGraph graph_of(int parameters, int temporaries, std::vector<Task> tasks, std::vector<TaskResult> results) {
  std::vector<TaskValue> values(parameters, {kBytes, TaskValue::Kind::kParameter});
  values.resize(parameters + temporaries, {kBytes});
  return {values, std::move(tasks), parameters, std::move(results)};
}

TaskOrder ungrouped(const TaskGraph& graph) {
  return order_tasks(graph, [](const std::vector<int>&) { return false; });
}

class Arenas : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(SmallAndLarge, Arenas, testing::Values(9'000, 9'000'000));

TEST_P(Arenas, NothingLiveOverlapsAndMemoryIsReused) {
  std::mt19937 random(1);
  std::vector<Lifetime> lifetimes;
  int64_t total = 0;
  for (int i = 0; i < 300; ++i) {
    const auto first = static_cast<int>(random() % 100);
    lifetimes.push_back({static_cast<int64_t>(random() % GetParam()), first, first + static_cast<int>(random() % 10)});
    total += lifetimes.back().bytes;
  }
  const ArenaLayout layout = lay_out_arena(lifetimes);
  EXPECT_LT(layout.bytes, total / 4);
  for (size_t a = 0; a < lifetimes.size(); ++a) {
    EXPECT_LE(layout.offsets[a] + lifetimes[a].bytes, layout.bytes);
    for (size_t b = 0; b < a; ++b) {
      if (lifetimes[a].last < lifetimes[b].first || lifetimes[b].last < lifetimes[a].first) continue;
      EXPECT_TRUE(layout.offsets[a] + lifetimes[a].bytes <= layout.offsets[b] ||
                  layout.offsets[b] + lifetimes[b].bytes <= layout.offsets[a]);
    }
  }
}

TEST(Arena, LargeBuffersArePackedCloserThanTheirOrderInTimeWould) {
  constexpr int64_t kMiB = 1 << 20;
  // By time, the second leaves a gap that is too small for the third.
  const ArenaLayout layout = lay_out_arena({{4 * kMiB, 0, 1}, {kMiB, 1, 3}, {5 * kMiB, 2, 3}});
  EXPECT_EQ(layout.bytes, layout.live_bytes);
  EXPECT_EQ(layout.bytes / kMiB, 6);
}

TEST(Order, AReaderMovesAheadOfAnUpdateWhichThenNeedsNoCopy) {
  const TaskGraph graph = graph_of(1, 2, {{{0}, {1}, {{0, 1, true}}}, {{0}, {2}}}, {{1, 0}, {2}});
  const TaskOrder order = ungrouped(graph);
  EXPECT_EQ(order, (TaskOrder{{1}, {0}}));
  const BufferPlan plan = assign_buffers(graph, order, false);
  EXPECT_EQ(plan.locations[1].slot, parameter_slot(0));
  EXPECT_TRUE(plan.copies_before[1].empty() && plan.final_copies.empty());
}

TEST(Order, AGroupWaitsForWhatItsLaterMembersNeed) {
  const TaskGraph graph = graph_of(2, 3, {{{0}, {2}}, {{1}, {3}}, {{2, 3}, {4}}}, {{4}});
  const auto first_and_last = [](const std::vector<int>& tasks) { return tasks == std::vector{0, 2}; };
  EXPECT_EQ(order_tasks(graph, first_and_last), (TaskOrder{{1}, {0, 2}}));
}

TEST(Buffers, AnArgumentThatIsNotDonatedIsCopiedBeforeItsUpdate) {
  const TaskGraph graph = graph_of(1, 1, {{{0}, {1}, {{0, 1, true}}}}, {{1}});
  const BufferPlan plan = assign_buffers(graph, ungrouped(graph), false);
  ASSERT_EQ(plan.copies_before[0].size(), 1);
  EXPECT_EQ(plan.copies_before[0][0].to.slot, plan.result_slots[0]);
}

TEST(Buffers, ALoopSwapsAddressesWhereAProgramMustCopy) {
  const TaskGraph graph = graph_of(2, 0, {}, {{1, 0}, {0, 1}});
  EXPECT_EQ(assign_buffers(graph, {}, false).final_copies.size(), 4);
  const BufferPlan loop = assign_buffers(graph, {}, true);
  EXPECT_TRUE(loop.final_copies.empty());
  EXPECT_EQ(loop.rotation, (std::vector<std::pair<int, int>>{{1, 2}, {2, 1}}));
}

}  // namespace
}  // namespace stretto
