#include "schedule/latency_hiding.h"

#include <gtest/gtest.h>

#include "ir/hlo_parser.h"
#include "schedule/pricing.h"
#include "schedule/workloads.h"

namespace stretto {
namespace {

using Kind = Activity::Kind;

// Each transfer is followed by its done.
std::vector<Activity> with_dones(const std::vector<std::variant<double, TransferCost>>& steps) {
  std::vector<Activity> activities;
  for (const auto& step : steps) {
    const auto node = static_cast<int>(activities.size());
    if (const auto* cost = std::get_if<TransferCost>(&step)) {
      activities.push_back(Activity::transfer(Kind::kStart, node + 1, *cost));
      activities.push_back(Activity::transfer(Kind::kDone, node, *cost));
    } else {
      activities.push_back(Activity::kernel(std::get<double>(step)));
    }
  }
  return activities;
}

TEST(Simulator, TransfersShareTheirLinkAndTheCores) {
  const TransferCost across{Link::kCrossHost, 1, 10}, within{Link::kInHost, 1, 10};
  const TransferCost hungry{Link::kCrossHost, 1, 10, 5}, all_cores{Link::kInHost, 1, 10, 11};
  const auto seconds = [](const std::vector<Activity>& activities, const NodeOrder& order) {
    return Simulator(activities).run(order);
  };
  EXPECT_EQ(seconds(with_dones({across, 8.0}), {0, 1, 2}), 19);
  EXPECT_EQ(seconds(with_dones({across, 8.0}), {0, 2, 1}), 11);
  EXPECT_EQ(seconds(with_dones({across, across}), {0, 2, 1, 3}), 21);
  EXPECT_EQ(seconds(with_dones({across, within}), {0, 2, 1, 3}), 11);
  EXPECT_EQ(seconds(with_dones({hungry, 8.0}), {0, 2, 1}), 13);
  EXPECT_EQ(seconds(with_dones({hungry, 4.0}), {0, 2, 1}), 11);
  EXPECT_EQ(seconds(with_dones({all_cores, 8.0}), {0, 2, 1}), 19);
  EXPECT_EQ(seconds(joined(with_dones({across}), {Activity::synchronous(across)}), {0, 2, 1}), 21);
}

HidingProblem problem_of(const Module& module, const CostModel& model) {
  const std::unique_ptr<TaskTree> tree = build_tasks(*module.entry, {}, {});
  price_tasks(*tree, model, {}, 1);
  TaskOrder order;
  for (int task = 0; task < tree->jobs.size(); ++task) order.push_back({task});
  return {{find_dependencies(tree->graph, order, false), activities_of(*tree, order)},
          MemoryModel(tree->graph, order, false)};
}

// Tries every order of kernels and starts. Nothing is lost by putting each done just before what needs it.
class Optimum {
 public:
  explicit Optimum(const Workload& workload)
      : workload_(workload),
        chains_(longest_chains(workload.graph, workload.activities)),
        placed_(workload.graph.size()) {
    extend(Simulator(workload.activities));
  }

  double seconds() const { return best_; }

 private:
  bool is_done(int node) const { return workload_.activities[node].kind == Kind::kDone; }

  void extend(const Simulator& so_far) {
    double work = 0, chain = 0;
    std::vector<int> ready;
    for (int node = 0; node < placed_.size(); ++node) {
      if (placed_[node] || is_done(node)) continue;
      work += workload_.activities[node].work.seconds;
      chain = std::max(chain, chains_[node]);
      const auto is_met = [&](int other) { return placed_[is_done(other) ? other - 1 : other]; };
      if (std::ranges::all_of(workload_.graph.before[node], is_met)) ready.push_back(node);
    }
    if (so_far.now() + std::max(work, chain) >= best_) return;
    if (ready.empty()) best_ = so_far.now();  // the last kernel needs every done
    for (int node : ready) {
      Simulator next = so_far;
      for (int other : workload_.graph.before[node]) {
        if (is_done(other)) next.step(other);
      }
      next.step(node);
      placed_[node] = true;
      extend(next);
      placed_[node] = false;
    }
  }

  const Workload& workload_;
  const std::vector<double> chains_;
  std::vector<bool> placed_;
  double best_ = kNever;
};

void expect_valid(const Dependencies& graph, const NodeOrder& order) {
  ASSERT_EQ(order.size(), graph.size());
  const std::vector<int> places = places_in(order);
  for (int node = 0; node < graph.size(); ++node) {
    ASSERT_EQ(order[places[node]], node);
    for (int other : graph.before[node]) ASSERT_LT(places[other], places[node]);
  }
}

TEST(LatencyHiding, ComesCloseToTheOptimumOfSmallGraphs) {
  constexpr int kGraphs = 200;
  std::mt19937 random(1);
  double searched = 0, listed = 0, worst = 0;
  for (int i = 0; i < kGraphs; ++i) {
    const Module module = parse_hlo(entry_of(random_lines(random, 10 + i % 3, 7)));
    const HidingProblem problem = problem_of(module, ElementPrices(1 + i % 3, i % 2 * 0.3, i % 5 * 4));
    const HidingResult result = hide_latency(problem, Effort::kFull);
    const double optimum = Optimum(problem.workload).seconds();
    expect_valid(problem.workload.graph, result.order);
    EXPECT_EQ(Simulator(problem.workload.activities).run(result.order), result.seconds);
    EXPECT_LE(optimum, result.seconds + 1e-6);
    EXPECT_LE(result.seconds, result.list_seconds + 1e-6);
    searched += result.seconds / optimum / kGraphs;
    listed += result.list_seconds / optimum / kGraphs;
    worst = std::max(worst, result.seconds / optimum);
  }
  fmt::print("over the optimum: {:.4f} (worst {:.3f}); the plain list schedule {:.4f}\n", searched, worst, listed);
  EXPECT_LT(searched, 1.01);
}

TEST(LatencyHiding, KeepsWithinItsLimitsAndRepeats) {
  std::mt19937 random(2);
  int gains = 0;
  for (int i = 0; i < 200; ++i) {
    const Module module = parse_hlo(entry_of(random_lines(random, 12 + i % 50, 3 + i % 9)));
    HidingProblem problem = problem_of(module, ElementPrices(1 + i % 3, i % 2 * 0.3, i % 5));
    const NodeOrder given = problem.workload.graph.given_order();
    problem.memory_limit = problem.memory.use(given).peak * (10 + i % 4) / 10;
    if (i % 3 > 0) problem.workload.in_flight_limit = i % 3;
    const Effort effort = i % 2 == 0 ? Effort::kList : Effort::kQuick;
    const HidingResult result = hide_latency(problem, effort);
    expect_valid(problem.workload.graph, result.order);
    Simulator simulator(problem.workload.activities);
    gains += simulator.run(given) > result.seconds * 1.05 ? 1 : 0;
    EXPECT_LE(simulator.run(result.order), result.list_seconds + 1e-6);
    EXPECT_LE(simulator.most_in_flight(), problem.workload.in_flight_limit);
    EXPECT_LE(problem.memory.use(result.order).peak, problem.memory_limit);
    EXPECT_EQ(hide_latency(problem, effort).order, result.order);
  }
  EXPECT_GT(gains, 180);
}

}  // namespace
}  // namespace stretto
