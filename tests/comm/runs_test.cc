// Many runs at once, and runs that go wrong.
#include <future>
#include <thread>

#include <gtest/gtest.h>

#include "comm/job.h"
#include "reference/devices.h"
#include "runtime/core_share.h"

namespace stretto::pretend {
namespace {

Module sum_of(int devices, int elements = 100, const std::string& name = "m") {
  return module_of(devices, fmt::format("x = f32[{}] parameter(0)\ny = all-reduce(x)", elements), name);
}

std::vector<Arrays> arguments_of(const Module& module, uint64_t seed = 0) {
  random::Random random(seed);
  return random_arguments(random, module, module.distribution.device_count);
}

void expect_right(Job& job, const Module& module, const Body& body = overlap_all) {
  const auto arguments = arguments_of(module);
  EXPECT_EQ(first_difference(job.run(module, arguments, {}, body), interpret_on_devices(*module.entry, arguments)), "");
}

void expect_failed(const std::vector<Started>& parts, const std::string& text) {
  for (const Started& part : parts) {
    for (const std::string& error : part.errors()) EXPECT_NE(error.find(text), std::string::npos) << error;
  }
}

std::vector<Started> start_all(Job& job, const Module& module, const Body& body = overlap_all,
                               const Flags& flags = {}) {
  std::vector<Started> parts;
  parts.reserve(job.process_count());
  for (int process = 0; process < job.process_count(); ++process)
    parts.push_back(job.start(job.load(process, module, flags, body), arguments_of(module)));
  return parts;
}

TEST(Runs, NoMoreThreadsComputeThanThereAreCores) {
  for (const auto& [devices, cores] : {std::pair{16, 1}, {8, 3}, {2, 5}}) {
    std::atomic<int> computing = 0;
    std::atomic<bool> too_many = false;
    const auto compute = [&, cores = cores](int64_t, int) {
      if (++computing > cores) too_many = true;
      std::this_thread::sleep_for(std::chrono::microseconds(100));
      --computing;
    };
    Job job(Dims(devices, 0), cores);
    expect_right(job, sum_of(devices), [&, cores = cores](const auto&... arguments) {
      ThreadPool::shared(cores).parallel_for(8, compute);
      overlap_all(arguments...);
      ThreadPool::shared(cores).parallel_for(8, compute);
    });
    EXPECT_FALSE(too_many);
  }
  EXPECT_EQ(CoreShare::cores_held(), 0);
}

// Each thread launches more runs than a queue holds, each on arguments of its own.
void launch_from_threads(Job& job, const std::vector<std::pair<int, Dims>>& launchers) {
  const Module module = sum_of(2);
  std::vector<std::jthread> threads;
  threads.reserve(launchers.size());
  for (const auto& launcher : launchers) {
    threads.emplace_back([&] {
      const auto& [process, ids] = launcher;
      const Loaded loaded = job.load(process, module, {}, overlap_all, ids);
      std::vector<std::pair<Started, std::vector<Arrays>>> runs;
      for (int i = 0; i < 50; ++i) {
        const auto arguments = arguments_of(module, i * 100 + ids[0] * 10 + ids[1]);
        runs.emplace_back(job.start(loaded, arguments), interpret_on_devices(*module.entry, arguments));
      }
      for (const auto& [started, expected] : runs) {
        std::vector<Arrays> results = expected;
        started.collect(results);
        EXPECT_EQ(first_difference(results, expected), "");
      }
    });
  }
}

TEST(Runs, ThreadsLaunchOnOverlappingDevices) {
  Job job({0, 0, 0});
  launch_from_threads(job, {{0, {0, 1}}, {0, {1, 2}}, {0, {2, 0}}, {0, {1, 0}}});
}

TEST(Runs, ThreadsLaunchOnSeparateDevicesAcrossProcesses) {
  Job job({0, 0, 1, 1});
  launch_from_threads(job, {{0, {0, 2}}, {0, {1, 3}}, {1, {0, 2}}, {1, {1, 3}}});
}

TEST(Runs, ATransferAdvancesWhileItsDeviceDoesSomethingElse) {
  Job job({0, 1});
  std::promise<void> other_is_done;
  expect_right(job, sum_of(2, 500'000),
               [&](const Module& module, auto arguments, auto results, const RunOptions& options) {
                 const auto transfer = options.communicator->start(*module.entry->results[0], arguments, results);
                 if (options.communicator->device() == 0) {
                   const CoreShare::Pause pause;  // Pretend processes share one set of cores.
                   other_is_done.get_future().wait();
                 }
                 transfer->wait();
                 if (options.communicator->device() == 1) other_is_done.set_value();
               });
}

TEST(Runs, ASlowProcessIsWaitedFor) {
  Job job({0, 1, 2});
  const Module module = sum_of(3);
  const auto arguments = arguments_of(module);
  const Started early[] = {job.start(job.load(0, module), arguments), job.start(job.load(1, module), arguments)};
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  EXPECT_FALSE(early[0].launched[0].done->is_ready());
  std::vector<Arrays> results(3);
  job.start(job.load(2, module), arguments).collect(results);
  for (const Started& part : early) part.collect(results);
  EXPECT_EQ(first_difference(results, interpret_on_devices(*module.entry, arguments)), "");
}

TEST(Runs, AnErrorReachesAllThatWaitAndTheNextRunWorks) {
  // Only the last process shares a group with the first, but each waits for the one before it.
  const Module chain = module_of(4, R"(x = f32[9] parameter(0)
      a = collective-permute(x), source_target_pairs={{0,3}}
      b = collective-permute(a), source_target_pairs={{3,2}}
      c = collective-permute(b), source_target_pairs={{2,1}})");
  const auto first_fails = [](const Body& body) {
    return [body](const Module& module, auto arguments, auto results, const RunOptions& options) {
      if (options.communicator->device() == 0) fail(ErrorCode::kInternal, "{} the cause", std::string(5000, 'x'));
      body(module, arguments, results, options);
    };
  };
  for (const Dims& processes : {Dims{0, 0, 0, 0}, {0, 0, 1, 1}, {0, 1, 2, 3}}) {
    Job job(processes);
    expect_failed(start_all(job, sum_of(4, 300'000), first_fails(overlap_all)), "the cause");
    expect_failed(start_all(job, chain, first_fails(interpret_alone)), "the cause");
    expect_right(job, chain, interpret_alone);
  }
}

TEST(Runs, ATransferCanBeDroppedInFlight) {
  Job job({0, 0, 1});
  const Body drop = [](const Module& module, auto arguments, auto results, const RunOptions& options) {
    if (options.communicator->device() == 2) return;
    const auto transfer = options.communicator->start(*module.entry->results[0], arguments, results);
    if (options.communicator->device() == 1) transfer->wait();
  };
  EXPECT_EQ(start_all(job, sum_of(3, 300'000), drop)[0].errors()[1], "a device gave up a collective");
}

TEST(Runs, ALostProcessIsNamed) {
  Job job({0, 0, 1, 2});
  const Module module = sum_of(4);
  const std::vector parts = {job.start(job.load(0, module), arguments_of(module)),
                             job.start(job.load(1, module), arguments_of(module))};
  job.network().lose(2);
  expect_failed(parts, "lost process 2");
}

TEST(Runs, ProcessesThatDisagreeSayHow) {
  Job job({0, 1, 2});
  const Module sum = sum_of(3, 100, "sum");
  const auto disagree = [&](const Module& other, const Flags& flags, const Dims& ids, const std::string& text) {
    expect_failed({job.start(job.load(0, sum), arguments_of(sum)), job.start(job.load(1, sum), arguments_of(sum)),
                   job.start(job.load(2, other, flags, overlap_all, ids), arguments_of(other))},
                  text);
    expect_right(job, sum);
  };
  disagree(sum_of(3, 101, "other"), {}, {}, "process 2 runs other(f32[101])");
  disagree(module_of(3, "x = f32[100] parameter(0)\nk = f32[] constant(2)\ny = all-reduce(x)"), {}, {},
           "different programs");
  disagree(sum, {.chunk_bytes = 7}, {}, "--megascale_chunk_size is 8388608 in process");
  disagree(sum, {}, {1, 0, 2}, "different orders");
}

TEST(Runs, ProcessesThatLaunchOnDifferentDevicesSaySo) {
  Job job({0, 1, 1});
  const Module module = sum_of(2);
  expect_failed({job.start(job.load(0, module, {}, overlap_all, {0, 1}), arguments_of(module)),
                 job.start(job.load(1, module, {}, overlap_all, {0, 2}), arguments_of(module))},
                "on other devices");
}

TEST(Runs, DevicesMayPartWaysOnlyAsWholeGroups) {
  for (const Dims& processes : {Dims{0, 0, 0, 0}, {0, 0, 1, 1}, {0, 1, 2, 3}}) {
    Job job(processes);
    expect_right(job, loop_of_uneven_trips("{{0,1},{2,3}}"), interpret_alone);
    const std::string error =
        start_all(job, loop_of_uneven_trips("{{0,2},{1,3}}"), interpret_alone).back().errors().back();
    EXPECT_NE(error.find("different branches or numbers of trips"), std::string::npos) << error;
  }
  const Module parted = loop_of_uneven_trips("{{0,2},{1,3}}");
  EXPECT_THROW(interpret_on_devices(*parted.entry, arguments_of(parted)), Error);
}

TEST(Runs, ProcessesThatWaitAtDifferentCollectivesSaySo) {
  const Module module = branches_that_part();
  for (const Dims& processes : {Dims{0, 0}, {0, 1}}) {
    Job job(processes);
    expect_failed(start_all(job, module, interpret_alone), "different branches");
  }
}

TEST(Runs, BadSlicesAndTooManyMessagesAreErrors) {
  Job job({0, 1});
  const Module ragged = module_of(2, R"(x = f32[4] parameter(0)  list = s32[2] constant({0, 3})
                                        y = ragged-all-to-all(x, x, list, list, list, list))");
  expect_failed(start_all(job, ragged, interpret_alone), "sends 3 rows from row 3 of 4");
  expect_failed(start_all(job, sum_of(2, 300'000), overlap_all, {.target_dma_bytes = 1}),
                "--megascale_target_dma_size would cut");
}

}  // namespace
}  // namespace stretto::pretend
