// Command buffers as CUDA graphs, and the times of kernels in and out of them.
#include <deque>

#include <gmock/gmock.h>

#include "compiler/pipeline.h"
#include "cuda/programs/on_gpu.h"
#include "cuda/programs/samples.h"
#include "ir/hlo_parser.h"
#include "random/check.h"
#include "runtime/command_buffer.h"
#include "runtime/trace.h"

namespace stretto::cuda {
namespace {

using testing::ElementsAre;

constexpr int kKernels = 6;

std::vector<std::string> graph_events_during(const std::function<void()>& work) {
  start_tracing();
  work();
  std::vector<std::string> words;
  for (const Trace::Track& track : stop_tracing().tracks) {
    if (track.name != kCommandBufferTrack) continue;
    for (const Trace::Event& event : track.events) words.push_back(event.name.substr(0, event.name.find(' ')));
  }
  return words;
}

// How many graphs a run launches, once it has been checked.
int64_t launches_of(const random::Program& program, std::string_view flags) {
  const std::unique_ptr<Executable> executable = compile(program.module.clone(), chain_flags(flags));
  const GpuArrays arrays(*executable, program.arguments);
  const int64_t launches = std::ranges::count(graph_events_during([&] { arrays.run(); }), "Launch");
  EXPECT_EQ(arrays.fault(random::expected_results(program)), "") << flags;
  return launches;
}

TEST(GpuGraphs, OneRecordingServesEveryRun) {
  const random::Program program = program_of(chain_of(kKernels));
  const std::unique_ptr<Executable> executable = compile(program.module.clone(), chain_flags());
  const GpuArrays arrays(*executable, program.arguments);
  EXPECT_THAT(graph_events_during([&] {
                for (int run = 0; run < 3; ++run) arrays.run();
              }),
              ElementsAre("Record", "Launch", "Launch", "Launch"));
  EXPECT_EQ(arrays.fault(random::expected_results(program)), "");
  if (test_gpu::is_real()) return;
  EXPECT_EQ(calls_during({"cuLaunchKernel"}, [&] { arrays.run(); }), 0);
  EXPECT_EQ(calls_during({"cuGraphLaunch"}, [&] { arrays.run(); }), 1);
}

TEST(GpuGraphs, ReplayFollowsChangingAddresses) {
  const std::unique_ptr<Executable> executable = compile(parse_hlo(chain_of(kKernels)), chain_flags());
  std::vector<random::Program> programs;
  std::deque<GpuArrays> sets;
  for (int seed = 0; seed < 11; ++seed)
    sets.emplace_back(*executable, programs.emplace_back(program_of(chain_of(kKernels), seed)).arguments);
  for (size_t i = 0; i < sets.size(); ++i) {
    sets[i].run();
    EXPECT_EQ(sets[i].fault(random::expected_results(programs[i])), "") << i;
  }
  // The latest eight sets of addresses each have a graph.
  EXPECT_THAT(graph_events_during([&] { sets[3].run(); }), ElementsAre("Launch"));
  EXPECT_THAT(graph_events_during([&] { sets[2].run(); }), ElementsAre("Update", "Launch"));
  EXPECT_THAT(graph_events_during([&] { sets[3].run(); }), ElementsAre("Launch"));
}

TEST(GpuGraphs, FlagsChooseWhatIsRecorded) {
  const random::Program chain = program_of(chain_of(kKernels));
  EXPECT_EQ(launches_of(chain, "--xla_gpu_enable_command_buffer="), 0);
  EXPECT_EQ(launches_of(chain, "--xla_gpu_graph_level=0"), 0);
  EXPECT_EQ(launches_of(chain, "--xla_gpu_graph_level=1"), 1);
  EXPECT_EQ(launches_of(chain, "--xla_gpu_graph_min_graph_size=6"), 1);
  EXPECT_EQ(launches_of(chain, "--xla_gpu_graph_min_graph_size=7"), 0);

  const random::Program product =
      program_of("x = f32[40,40] parameter(0)  y = dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}");
  EXPECT_EQ(launches_of(product, "--xla_gpu_graph_min_graph_size=1 --xla_gpu_graph_level=1"), 0);
  EXPECT_EQ(launches_of(product, "--xla_gpu_graph_min_graph_size=1 --xla_gpu_graph_level=2"), 1);
}

TEST(GpuGraphs, OnlyAShortLoopOfKnownLengthIsRecordedWhole) {
  constexpr const char* kWithLoops = "--xla_gpu_graph_min_graph_size=1 --xla_gpu_enable_command_buffer=+WHILE";
  EXPECT_EQ(launches_of(program_of(smoothing_loop("9")), kWithLoops), 1);
  EXPECT_GE(launches_of(program_of(smoothing_loop("9")), "--xla_gpu_graph_min_graph_size=1"), 9);
  EXPECT_GE(launches_of(with_bound(program_of(smoothing_loop()), 9), kWithLoops), 9);
  EXPECT_GE(launches_of(program_of(smoothing_loop("600")), kWithLoops), 600);
}

TEST(GpuGraphs, ALoopThatSwapsItsBuffersUpdatesNothingAfterItsFirstTrips) {
  const random::Program program = program_of(smoothing_loop("40"));
  const std::unique_ptr<Executable> executable =
      compile(program.module.clone(), chain_flags("--xla_gpu_graph_min_graph_size=2"));
  ASSERT_THAT(executable->describe_plan(), testing::HasSubstr("becomes slot"));
  const GpuArrays arrays(*executable, program.arguments);
  EXPECT_EQ(std::ranges::count(graph_events_during([&] { arrays.run(); }), "Update"), 1);
}

TEST(GpuTimes, EachKernelIsTimedInOrderWithOrWithoutAGraph) {
  const random::Program program = program_of(chain_of(kKernels));
  for (const char* flags : {"", "--xla_gpu_enable_command_buffer="}) {
    const std::unique_ptr<Executable> executable = compile(program.module.clone(), chain_flags(flags));
    const GpuArrays arrays(*executable, program.arguments);
    arrays.run();
    for (int run = 0; run < 2; ++run) {
      Timeline timeline;
      int64_t last_start_ns = trace_clock_ns(), last_id = -1;
      arrays.run({.observer = &timeline});
      ASSERT_EQ(timeline.spans.size(), kKernels) << flags;
      for (const auto& [instruction, start_ns, end_ns] : timeline.spans) {
        EXPECT_LT(std::exchange(last_id, instruction->id), instruction->id);
        EXPECT_LE(std::exchange(last_start_ns, start_ns), start_ns);
        EXPECT_LT(start_ns, end_ns);
      }
      EXPECT_EQ(arrays.fault(random::expected_results(program)), "");
    }
  }
}

}  // namespace
}  // namespace stretto::cuda
