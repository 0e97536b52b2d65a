#include "schedule/forecast.h"

#include <chrono>

#include <gtest/gtest.h>

#include "ir/hlo_parser.h"
#include "schedule/workloads.h"

namespace stretto {
namespace {

// A transfer of 100 seconds beside a kernel of 100, and then a kernel that needs both.
const std::string kBeside = "r = all-reduce(x), replica_groups={{0,1}}\nk = sine(x)\ny = add(r, k)\n";

Flags flags_of(std::string_view text) {
  Flags flags;
  parse_flags(flags, text, "test", UnknownFlags::kReject);
  return flags;
}

double sum_of_spans(const Estimate& estimate, Span::Kind kind) {
  double sum = 0;
  for (const Span& span : estimate.timeline) sum += span.kind == kind ? span.end - span.start : 0;
  return sum;
}

TEST(Forecast, GivesEveryFigureOfBothOrders) {
  const Module module = parse_hlo(entry_of(kBeside));
  const Forecast result = forecast(*module.entry, ElementPrices(1.5), {}, {.with_timeline = true});
  EXPECT_EQ(result.unscheduled.step_seconds, 350);
  EXPECT_EQ(result.unscheduled.collectives.at(0).exposed_seconds, 150);
  const Estimate& step = result.scheduled;
  EXPECT_EQ(step.step_seconds, 250);
  EXPECT_EQ(step.compute_seconds, 200);
  EXPECT_EQ(step.communication_seconds, 150);
  EXPECT_EQ(step.exposed_seconds, 50);
  EXPECT_EQ(step.busiest_link_seconds, 150);
  EXPECT_EQ(step.critical_path_seconds, 250);
  EXPECT_EQ(step.lower_bound_seconds, 250);
  EXPECT_TRUE(step.collectives.at(0).asynchronous);
  EXPECT_EQ(step.collectives.at(0).exposed_seconds, 50);
  EXPECT_EQ(sum_of_spans(step, Span::Kind::kWait), 50);
  for (const Span& span : step.timeline) EXPECT_EQ(span.critical, span.instruction->name != "k");
  EXPECT_EQ(step.live_at_peak.size(), 3);
  EXPECT_EQ(step.memory.back().bytes, 1200);
  EXPECT_EQ(result.kernels.size(), 2);
}

TEST(Forecast, CountsEachTripOfALoop) {
  for (int trips : {0, 1, 2, 7, 1'000'000'000}) {
    const Module module = parse_hlo(loop_computations(kBeside, "y", trips) + entry_of(loop_on("x")));
    const Forecast result = forecast(*module.entry, ElementPrices(), {}, {.with_timeline = true, .most_spans = 100});
    const Estimate& step = result.scheduled;
    EXPECT_EQ(result.unscheduled.step_seconds, 300.0 * trips);
    EXPECT_EQ(step.step_seconds, 200.0 * trips);
    EXPECT_EQ(sum_of_spans(step, Span::Kind::kKernel) + sum_of_spans(step, Span::Kind::kElided), step.step_seconds);
    EXPECT_LE(step.timeline.size(), 100);
    EXPECT_TRUE(result.loops_of_unknown_length.empty());
  }
}

TEST(Forecast, AssumesTheLengthOfAnUnknownLoop) {
  const Module module = parse_hlo(loop_computations(kBeside, "y", 3) + entry_of(loop_on("x")));
  const auto unknown = [](const Instruction&) { return std::nullopt; };
  const Forecast result = forecast(*module.entry, ElementPrices(), {}, {.trip_count = unknown, .assumed_trips = 5});
  EXPECT_EQ(result.scheduled.step_seconds, 1000);
  EXPECT_EQ(result.loops_of_unknown_length.size(), 1);
}

TEST(Forecast, HidesATransferBehindALoopUnlessTheLoopNeedsItsLink) {
  const std::string outer = "r = all-reduce(x), replica_groups={{0,1}}\n" + loop_on("x") + "y = add(r, looped)\n";
  const auto seconds = [&](const std::string& body) {
    const Module module = parse_hlo(loop_computations(body, "y", 3) + entry_of(outer));
    return forecast(*module.entry, ElementPrices(), {}).scheduled.step_seconds;
  };
  EXPECT_EQ(seconds("y = sine(x)\n"), 400);
  EXPECT_EQ(seconds("y = collective-permute(x), source_target_pairs={{0,1}}\n"), 400);
  EXPECT_EQ(seconds("y = all-reduce(x), replica_groups={{0,1}}\n"), 500);
}

TEST(Forecast, TakesAConditionalsSlowestBranch) {
  const Module module = parse_hlo(
      "quick {\nx = f32[100] parameter(0)\ny = sine(x)\n}\nslow {\nx = f32[100] parameter(0)\n" + kBeside + "}\n" +
      entry_of("i = s32[] parameter(1)\ny = conditional(i, x, x), "
               "branch_computations={quick, slow}\n"));
  const Forecast result = forecast(*module.entry, ElementPrices(), {});
  EXPECT_EQ(result.scheduled.step_seconds, 200);
  EXPECT_EQ(result.unscheduled.step_seconds, 300);
}

TEST(Forecast, LiesBetweenItsBoundsAndGainsFromAFasterNetwork) {
  std::mt19937 random(3);
  for (int i = 0; i < 40; ++i) {
    const std::string body = loop_computations(random_lines(random, 16), "v15", i % 4);
    const std::string rest =
        random_lines(random, 10 + i) + loop_on("v0") + fmt::format("y = add(v{}, looped)\n", 9 + i);
    const Module module = parse_hlo(body + entry_of(rest));
    double slower = std::numeric_limits<double>::infinity();
    for (double wire : {4.0, 2.0, 1.8, 1.0, 0.3}) {
      const Forecast result = forecast(*module.entry, ElementPrices(wire, 0.2, 3), {});
      const Estimate& step = result.scheduled;
      EXPECT_LE(step.lower_bound_seconds, step.step_seconds);
      EXPECT_LE(step.step_seconds, result.unscheduled.step_seconds);
      EXPECT_LE(step.step_seconds, slower * 1.01);
      double exposed = 0;
      for (const CollectiveTime& time : step.collectives) exposed += time.exposed_seconds;
      EXPECT_NEAR(exposed, step.exposed_seconds, 1e-6);
      slower = step.step_seconds;
    }
  }
}

TEST(Forecast, NeverTakesAProgramThatFitsOverTheLimit) {
  std::mt19937 random(4);
  int held_back = 0;
  for (int i = 0; i < 60; ++i) {
    const std::string body = loop_computations(random_lines(random, 30, 9, 1000), "v29", 3);
    const Module module =
        parse_hlo(body + entry_of(random_lines(random, 40, 9, 1000) + loop_on("v0") + "y = add(v39, looped)\n"));
    const auto under = [&](int64_t limit) {
      const Flags flags = flags_of(fmt::format("--stretto_memory_limit_bytes={} --xla_gpu_memory_limit_slop_factor={}",
                                               limit, i % 2 == 0 ? 95 : 120));
      return forecast(*module.entry, ElementPrices(), flags, {.effort = Effort::kList});
    };
    const Forecast free = under(0);
    const Forecast bound = under(free.unscheduled.peak_bytes * (10 + i % 3) / 10);
    EXPECT_TRUE(bound.fits());
    EXPECT_LE(bound.scheduled.step_seconds, bound.unscheduled.step_seconds);
    if (free.scheduled.peak_bytes > bound.capacity_bytes &&
        bound.scheduled.step_seconds < 0.95 * bound.unscheduled.step_seconds)
      ++held_back;
    EXPECT_FALSE(under(1000).fits());
  }
  EXPECT_GT(held_back, 5);
}

TEST(Forecast, TheDefaultTakesTheBestMemoryOrderAndTheSearchIsNeverWorse) {
  std::mt19937 random(5);
  int improved = 0;
  for (int i = 0; i < 20; ++i) {
    const Module module = parse_hlo(entry_of(random_lines(random, 40, 12, 100'000)));
    const auto peak = [&](std::string_view scheduler) {
      const Flags flags =
          flags_of(fmt::format("--xla_memory_scheduler={} --xla_tpu_enable_latency_hiding_scheduler=false", scheduler));
      return forecast(*module.entry, ElementPrices(), flags).scheduled.peak_bytes;
    };
    EXPECT_LE(peak("kDefault"), std::min({peak("kList"), peak("kDfs"), peak("kPostOrder")}));
    const int64_t saved = peak("kDefault") - peak("kBrkga");
    EXPECT_GE(saved, 0);
    improved += saved > 0 ? 1 : 0;
  }
  EXPECT_GT(improved, 10);
}

TEST(Forecast, SchedulesFiftyThousandInstructions) {
  std::mt19937 random(6);
  const Module module = parse_hlo(entry_of(random_lines(random, 50'000, 20, 1000)));
  const auto began = std::chrono::steady_clock::now();
  const Forecast result = forecast(*module.entry, ElementPrices(1.5, 0.1, 100), {});
  const Estimate& step = result.scheduled;
  fmt::print("{:.2f} s for {} evaluations; over the lower bound {:.3f}, unscheduled {:.3f}\n",
             std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count(), result.evaluations,
             step.step_seconds / step.lower_bound_seconds, result.unscheduled.step_seconds / step.lower_bound_seconds);
  EXPECT_LT(step.step_seconds, 1.15 * step.lower_bound_seconds);
}

}  // namespace
}  // namespace stretto
