// Many runs at once on GPUs, and runs that go wrong. NCCL alone would hang in each.
#include <thread>

#include <gmock/gmock.h>

#include "cuda/collectives/gpu_job.h"
#include "cuda/test_gpu/choice.h"

namespace stretto::pretend {
namespace {

using ::testing::HasSubstr;

const std::vector<Dims> kLayouts = {{0, 0, 0, 0}, {0, 0, 1, 1}, {0, 1, 2, 3}};

Module sum_of(int devices, int elements = 100) {
  return module_of(devices, fmt::format("x = f32[{}] parameter(0)\ny = all-reduce(x)", elements));
}

Module counted_loop(int trips) {
  const std::string state = "n = s32[] parameter(0)  x = f32[3] parameter(1)";
  return module_of(4, R"(x = f32[3] parameter(0)  n = s32[] constant(0)
                         w = while(n, x), condition=more, body=trip  y = get-tuple-element(w), index=1)",
                   "m",
                   fmt::format(R"(more {{ {0}  k = s32[] constant({1})  r = compare(n, k), direction=LT }}
      trip {{ {0}  k = s32[] constant(1)  m = add(n, k)  y = all-reduce(x)  r = tuple(m, y) }})",
                               state, trips));
}

void expect_right(GpuJob& job, const Module& module) { EXPECT_EQ(job.fault_of(module, arguments_for(module)), ""); }

void expect_failed(const std::vector<Started>& parts, const std::string& text) {
  for (const Started& part : parts) EXPECT_THAT(part.errors(), ::testing::Each(HasSubstr(text)));
}

void expect_failed(GpuJob& job, const Module& module, const std::string& text) {
  expect_failed(job.start_all(module, arguments_for(module)), text);
}

// The last device is cancelled at its first trip of a loop, when it has greeted the others and they queue on.
class CancelledOnOneDevice final : public Executable {
 public:
  explicit CancelledOnOneDevice(std::unique_ptr<Executable> inner) : inner_(std::move(inner)) {}

  const Module& module() const override { return inner_->module(); }
  ExecutableStats stats() const override { return inner_->stats(); }
  void run(std::span<void* const> arguments, std::span<void* const> results, const RunOptions& options) const override {
    const std::atomic<bool> cancelled = options.communicator->device() == 3;
    RunOptions own = options;
    own.cancelled = &cancelled;
    inner_->run(arguments, results, own);
  }

 private:
  std::unique_ptr<Executable> inner_;
};

TEST(GpuRuns, ThreadsLaunchOnOverlappingDevices) {
  STRETTO_NEEDS_GPUS(3);
  GpuJob job({0, 0, 0});
  const Module module = sum_of(2);
  std::vector<Loaded> programs;
  for (const Dims& ids : {Dims{0, 1}, {1, 2}, {2, 0}, {1, 0}})
    programs.push_back(job.load(0, job.compile(module), {}, ids));
  std::vector<std::jthread> threads;
  threads.reserve(programs.size());
  for (const Loaded& loaded : programs) {
    threads.emplace_back([&] {
      std::vector<std::pair<Started, std::vector<Arrays>>> runs;
      for (int i = 0; i < 8; ++i) {
        const auto arguments = arguments_for(module, i * 100 + loaded.device_ids[0] * 10 + loaded.device_ids[1]);
        runs.emplace_back(job.start(loaded, arguments), interpret_on_devices(*module.entry, arguments));
      }
      for (const auto& [started, expected] : runs) {
        std::vector<Arrays> results(2);
        started.collect(results);
        EXPECT_EQ(first_difference(results, expected), "");
      }
    });
  }
}

TEST(GpuRuns, AnErrorFreesThoseThatWaitInNcclAndTheNextRunWorks) {
  STRETTO_NEEDS_GPUS(4);
  const Module module = counted_loop(3);
  for (const Dims& processes : kLayouts) {
    GpuJob job(processes);
    expect_right(job, module);
    std::vector<Started> parts;
    parts.reserve(job.process_count());
    for (int process = 0; process < job.process_count(); ++process) {
      const Loaded loaded = job.load(process, std::make_unique<CancelledOnOneDevice>(job.compile(module)));
      parts.push_back(job.start(loaded, arguments_for(module)));
    }
    expect_failed(parts, "the program was cancelled");
    expect_right(job, module);
  }
}

TEST(GpuRuns, ABrokenLinkFailsAllAndTheNextRunConnectsAgain) {
  if (test_gpu::is_real()) GTEST_SKIP() << "it needs the test NCCL";
  STRETTO_NEEDS_GPUS(4);
  for (const Dims& processes : kLayouts) {
    GpuJob job(processes);
    setenv("STRETTO_TEST_GPU_NCCL_BREAK", "1", 1);
    expect_failed(job, sum_of(4), "NCCL failed between the GPUs: remote process exited");
    setenv("STRETTO_TEST_GPU_NCCL_BREAK", "0", 1);
    expect_right(job, sum_of(4));
  }
}

TEST(GpuRuns, AProcessThatIsLostInARunIsNamed) {
  STRETTO_NEEDS_GPUS(4);
  GpuJob job({0, 0, 1, 2});
  expect_right(job, counted_loop(2));
  const Module endless = counted_loop(1'000'000'000);
  const std::vector<Started> parts = job.start_all(endless, arguments_for(endless));
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  job.network().lose(2);
  expect_failed({parts[0], parts[1]}, "lost process 2");
}

TEST(GpuRuns, ProcessesThatDisagreeSwapNoData) {
  STRETTO_NEEDS_GPUS(2);
  GpuJob job({0, 1});
  const Module sum = sum_of(2), other = sum_of(2, 101);
  expect_right(job, sum);
  expect_failed({job.start(job.load(0, job.compile(sum)), arguments_for(sum)),
                 job.start(job.load(1, job.compile(other)), arguments_for(other))},
                "they run different programs");
  expect_right(job, sum);
}

TEST(GpuRuns, DevicesMayPartWaysOnlyAsWholeGroups) {
  STRETTO_NEEDS_GPUS(4);
  for (const Dims& processes : kLayouts) {
    GpuJob job(processes);
    const Module parted = loop_of_uneven_trips("{{0,2},{1,3}}");
    EXPECT_THAT(job.start_all(parted, arguments_for(parted)).back().errors().back(), HasSubstr("numbers of trips"));
    expect_right(job, loop_of_uneven_trips("{{0,1},{2,3}}"));
  }
  for (const Dims& processes : {Dims{0, 0}, {0, 1}}) {
    GpuJob job(processes);
    expect_failed(job, branches_that_part(), "different branches");
  }
}

TEST(GpuRuns, BadSlicesAreErrors) {
  STRETTO_NEEDS_GPUS(2);
  GpuJob job({0, 1});
  expect_failed(job, module_of(2, R"(x = f32[4] parameter(0)  list = s32[2] constant({0, 3})
                                     y = ragged-all-to-all(x, x, list, list, list, list))"),
                "sends 3 rows from row 3 of 4");
  expect_right(job, sum_of(2));
}

}  // namespace
}  // namespace stretto::pretend
