// The choice between tuned and untuned kernels, for a back end whose tuned kernels need more memory.
#include "runtime/step_planner.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "ir/hlo_parser.h"

namespace stretto {
namespace {

constexpr int64_t kUntunedBytes = 100'000, kTunedBytes = 1'000'000;

class FlatCosts final : public CostModel {
 public:
  KernelCost kernel(const Instruction&) const override { return {1e-6}; }
  TransferCost transfer(const Instruction&) const override { return {.wire_seconds = 1e-6}; }
  int64_t device_memory_bytes() const override { return int64_t{1} << 30; }
};

class HungryPlanner final : public KernelPlanner {
 public:
  HungryPlanner(TaskTree& tree, std::vector<Tuning>& asked) : tree_(tree), asked_(asked) {}

  bool lower(int task) override {
    scratch_ = tree_.add_output(task, 0);
    return true;
  }
  void prepare(const std::vector<int>&, const std::function<bool(int)>&, Tuning tuning) override {
    asked_.push_back(tuning);
    tree_.graph.values[scratch_].bytes = tuning == Tuning::kTuned ? kTunedBytes : kUntunedBytes;
  }
  void add_steps(const std::vector<int>&, Sequence&) override {}
  std::optional<int64_t> scratch_bytes_of(const Instruction&) const override { return 256; }

 private:
  TaskTree& tree_;
  std::vector<Tuning>& asked_;
  int scratch_ = -1;
};

// The parameter says whether the program has a collective.
class StepPlannerTest : public testing::TestWithParam<bool> {
 protected:
  Plan plan_within(int64_t bytes, bool has_tuner = true) {
    Flags flags;
    flags.memory_limit_bytes = bytes;
    const PlanningTarget target{[&](TaskTree& tree) { return std::make_unique<HungryPlanner>(tree, asked_); }, notes_,
                                costs_, has_tuner};
    return plan_steps(*module_.entry, {}, "hungry", target, flags);
  }

  // A program with collectives is first scheduled for untuned kernels.
  std::vector<Tuning> after_scheduling(const std::vector<Tuning>& rest) const {
    return GetParam() ? joined({Tuning::kUntuned}, rest) : rest;
  }

  Module module_ = parse_hlo(std::string("main {\nx = f32[8] parameter(0)\ny = sine(x)\n") +
                             (GetParam() ? "z = all-reduce(y), replica_groups={{0,1}}\n}" : "}"));
  FusionNotes notes_;
  FlatCosts costs_;
  std::vector<Tuning> asked_;
};

TEST_P(StepPlannerTest, TakesTunedKernelsThatFit) {
  EXPECT_GE(plan_within(2 * kTunedBytes).sequence->arena_bytes, kTunedBytes);
  EXPECT_EQ(asked_, after_scheduling({Tuning::kTuned}));
}

TEST_P(StepPlannerTest, FallsBackOnUntunedKernels) {
  const int64_t bytes = plan_within(kTunedBytes).sequence->arena_bytes;
  EXPECT_GE(bytes, kUntunedBytes);
  EXPECT_LT(bytes, 2 * kUntunedBytes);
  EXPECT_EQ(asked_, after_scheduling({Tuning::kTuned, Tuning::kUntuned}));
}

TEST_P(StepPlannerTest, PlansOnceWithoutATuner) {
  plan_within(kTunedBytes, false);
  EXPECT_EQ(asked_, std::vector{Tuning::kUntuned});
}

TEST_P(StepPlannerTest, NamesAProgramThatFitsInNeitherForm) {
  EXPECT_THAT([&] { plan_within(kUntunedBytes); }, testing::ThrowsMessage<Error>(testing::HasSubstr("hungry")));
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutCollectives, StepPlannerTest, testing::Bool());

}  // namespace
}  // namespace stretto
