// Streams, graphs, memory and failures, over the test driver or a real one.
#include "cuda/driver/driver.h"

#include <cstring>
#include <numeric>

#include <gmock/gmock.h>
#include <sys/wait.h>

#include "base/error.h"
#include "cuda/driver/gpu.h"
#include "cuda/driver/pinned_memory.h"
#include "cuda/test_gpu/choice.h"
#include "runtime/host_arena.h"

#define NEEDS_TEST_DRIVER() \
  if (test_gpu::is_real()) GTEST_SKIP() << "it needs the test driver"

namespace stretto::cuda {
namespace {

using test_gpu::driver_calls;
using testing::HasSubstr;
using Words = std::vector<uint32_t>;

constexpr int64_t kMib = 1 << 20;

// Each of 32 threads doubles its word. The second kernel passes it through the end of 96 KiB of shared memory.
constexpr const char* kKernels = R"(
.version 7.8
.target sm_80
.address_size 64
.extern .shared .align 16 .b8 tile[];
.visible .entry twice(.param .u64 words) {
  .reg .b32 %r<3>; .reg .b64 %d<2>;
  mov.u32 %r0, %tid.x; ld.param.u64 %d0, [words]; mad.wide.u32 %d1, %r0, 4, %d0;
  ld.global.u32 %r1, [%d1]; add.s32 %r2, %r1, %r1; st.global.u32 [%d1], %r2; ret;
}
.visible .entry twice_by_tile(.param .u64 words) {
  .reg .b32 %r<6>; .reg .b64 %d<2>;
  mov.u32 %r0, %tid.x; ld.param.u64 %d0, [words]; mad.wide.u32 %d1, %r0, 4, %d0;
  mov.u32 %r3, tile; mad.lo.s32 %r4, %r0, 4, %r3;
  ld.global.u32 %r1, [%d1]; st.shared.u32 [%r4+98176], %r1; ld.shared.u32 %r5, [%r4+98176];
  add.s32 %r2, %r1, %r5; st.global.u32 [%d1], %r2; ret;
})";

Gpu& gpu() { return *local_gpus()[0]; }

auto fails_with(const std::string& text) { return testing::ThrowsMessage<Error>(HasSubstr(text)); }

// 32 words on a GPU.
struct Array {
  explicit Array(uint32_t word, Gpu& holder = gpu()) : holder(holder), block(holder, kBytes) {
    const Words words(32, word);
    holder.upload(block.data(), std::as_bytes(std::span(words)).data(), kBytes);
  }
  Words read() const {
    Words words(32);
    holder.download(reinterpret_cast<std::byte*>(words.data()), block.data(), kBytes);
    return words;
  }
  void double_on(Stream& stream) const {
    static const auto* module = new LoadedModule(gpu(), kKernels);
    stream.launch(module->function("twice", 0), {.threads = 32}, std::array{block.data()});
  }

  static constexpr int64_t kBytes = 128;
  Gpu& holder;
  DeviceBlock block;
};

auto all(uint32_t word) { return testing::Each(word); }

// The host's bytes are overwritten as soon as the upload returns.
bool round_trips(int64_t bytes) {
  Words sent(bytes / 4 + 1);
  std::iota(sent.begin(), sent.end(), static_cast<uint32_t>(bytes));
  Words host = sent;
  const DeviceBlock block(gpu(), bytes);
  gpu().compute().upload(block.data(), reinterpret_cast<std::byte*>(host.data()), bytes);
  std::memset(host.data(), 0, bytes);
  gpu().compute().download(reinterpret_cast<std::byte*>(host.data()), block.data(), bytes);
  return std::memcmp(host.data(), sent.data(), 4 * sent.size()) == 0;
}

// In a process of its own, since the driver reads its settings once. `action` gives what to report, or throws it.
void expect_report(const char* setting, const char* value, const std::function<std::string()>& action,
                   const char* pattern) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto report = [&] {
    setenv(fmt::format("STRETTO_TEST_GPU_{}", setting).c_str(), value, 1);
    try {
      fmt::print(stderr, "{}", action());
    } catch (const Error& error) {
      fmt::print(stderr, "{}", error.what());
    }
    std::exit(0);
  };
  EXPECT_EXIT(report(), testing::ExitedWithCode(0), pattern);
}

TEST(Start, RefusesInOneSentence) {
  NEEDS_TEST_DRIVER();
  const auto start = [] { return gpu().description().name; };
  expect_report("COUNT", "0", start, "^Stretto cannot use CUDA, because NVIDIA's driver finds no GPU[^\n]*$");
  expect_report("VERSION", "11080", start, "^Stretto cannot use CUDA, .* is for CUDA 11.8, .* CUDA 12.0 or newer$");
  expect_report("ARCHITECTURE", "75", start, "^Stretto cannot use CUDA, because the Test GPU is sm_75, .* sm_80");
  expect_report("FAIL", "cuInit:1:803", start, "Stretto cannot use CUDA, because NVIDIA's driver does not start");
  expect_report("VERSION", "12000", start, "^Test GPU$");
}

TEST(Start, DescribesTheGpu) {
  const GpuDescription& it = gpu().description();
  EXPECT_GE(it.architecture, 80);
  EXPECT_GE(it.shared_bytes, 99 << 10);
  EXPECT_EQ(gpu().memory_stats().capacity, it.memory_bytes);
  if (!test_gpu::is_real()) EXPECT_NEAR(it.memory_bytes_per_second, 3.35e12, 0.01e12);  // an H100's published rate
}

TEST(Start, LeavesNoContextCurrent) {
  EXPECT_THAT(Array(1).read(), all(1));
  CUctx_st* context = nullptr;
  EXPECT_TRUE(driver().cuCtxPopCurrent_v2(&context) != api::Status::kSuccess || context == nullptr);
}

TEST(Start, RefusesTheChildOfAFork) {
  auto array = std::make_unique<Array>(1);
  const pid_t child = fork();
  if (child == 0) {
    const bool is_refused = testing::Value([&] { array->read(); }, fails_with("'spawn'"));
    array = nullptr;
    _exit(is_refused ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_THAT(array->read(), all(1));
}

TEST(Staging, CarriesAnyLengthAndPinsNothingBeyondTheArena) {
  ASSERT_TRUE(round_trips(1));
  const int64_t pinnings = test_gpu::is_real() ? 0 : driver_calls("cuMemHostRegister");
  for (const int64_t bytes : {int64_t{0}, int64_t{4099}, 4 * kMib - 1, 4 * kMib, 4 * kMib + 1, 12 * kMib + 5})
    EXPECT_TRUE(round_trips(bytes)) << bytes;
  if (!test_gpu::is_real()) EXPECT_EQ(driver_calls("cuMemHostRegister"), pinnings);
  EXPECT_TRUE(staging_arena(0)->contains({gpu().allocate_pinned(100).get(), 100}));
}

TEST(Staging, PinsMoreAndKeepsItWhenTheArenaIsTooSmall) {
  NEEDS_TEST_DRIVER();
  const auto action = [] {
    staging_arena(4096);
    int carried = 0;
    for (int i = 0; i < 6; ++i) carried += round_trips(5 * kMib);
    return fmt::format("{} trips, {} pinnings", carried, driver_calls("cuMemHostRegister"));
  };
  // The arena, and at most two pieces each way.
  expect_report("SEED", "1", action, "^6 trips, [2-5] pinnings$");
}

TEST(Staging, CopiesPinnedArraysDirectly) {
  const Array array(7);
  const std::shared_ptr<std::byte> pinned = gpu().allocate_pinned(Array::kBytes);
  const int64_t events = test_gpu::is_real() ? 0 : driver_calls("cuEventRecord");
  gpu().download(pinned.get(), array.block.data(), Array::kBytes);
  pinned.get()[0] = std::byte{9};
  gpu().upload(array.block.data(), pinned.get(), Array::kBytes);
  if (!test_gpu::is_real()) EXPECT_EQ(driver_calls("cuEventRecord"), events);
  const Words words = array.read();
  EXPECT_EQ(std::pair(words[0], words[31]), std::pair(9U, 7U));
}

TEST(Staging, SurvivesTheDriversRefusals) {
  NEEDS_TEST_DRIVER();
  const auto once = [] { return fmt::format("{}", round_trips(5 * kMib)); };
  expect_report("FAIL", "cuMemHostRegister:1:2", once, "cannot pin host memory.*true$");
  // The copies that were queued must end before the next transfer takes their memory.
  const auto twice = [&] {
    const bool failed = testing::Value(once, fails_with("cuEventRecord failed"));
    return fmt::format("{} {}", failed, once());
  };
  expect_report("FAIL", "cuEventRecord:2:1", twice, "true true$");
  expect_report("FAIL", "cuEventRecord:4:1", twice, "true true$");
}

TEST(Streams, AreOrderedByMarkers) {
  const Array array(1);
  Marker start(gpu(), true), doubled(gpu(), true);
  gpu().compute().mark(start);
  array.double_on(gpu().compute());
  gpu().compute().mark(doubled);
  gpu().communication().wait_for(doubled);
  array.double_on(gpu().communication());
  gpu().communication().finish();
  EXPECT_TRUE(doubled.is_reached());
  EXPECT_GT(doubled.seconds_since(start), 0);
  EXPECT_THAT(array.read(), all(4));
}

TEST(Streams, AMissingMarkerShowsAndTheFailureSticks) {
  NEEDS_TEST_DRIVER();
  const Array array(1);
  array.double_on(gpu().compute());
  EXPECT_THAT(array.read(), all(1));
  EXPECT_THAT([] { gpu().compute().finish(); }, fails_with("takes no more until the process restarts"));
  EXPECT_THAT([&] { array.read(); }, fails_with("takes no more until the process restarts"));
  EXPECT_THAT(test_gpu::take_fault(), HasSubstr("an event is missing"));
}

std::string copy_between_gpus() {
  const Array there(5, *local_gpus().back()), here(0);
  gpu().copy(here.block.data(), there.holder, there.block.data(), Array::kBytes);
  return std::to_string(here.read()[31]);
}

TEST(Streams, CopyBetweenGpusThatArePeersOrNot) {
  expect_report("PEERS", "0", copy_between_gpus, "^5$");
  EXPECT_EQ(copy_between_gpus() + copy_between_gpus(), "55");
  if (!test_gpu::is_real()) EXPECT_GE(driver_calls("cuCtxEnablePeerAccess"), 2);
}

TEST(Modules, OptInToLargeSharedMemory) {
  const LoadedModule module(gpu(), kKernels);
  const Array array(3);
  gpu().compute().launch(module.function("twice_by_tile", 96 << 10), {.threads = 32, .dynamic_shared_bytes = 96 << 10},
                         std::array{array.block.data()});
  gpu().compute().finish();
  EXPECT_THAT(array.read(), all(6));
  EXPECT_THAT([&] { module.function("twice_by_tile", kMib); }, fails_with("cuFuncSetAttribute"));
}

TEST(Modules, ReportWhatIsWrong) {
  const std::string broken = std::string(kKernels) + ".visible .entry third() { no_such_instruction; }";
  EXPECT_THAT([&] { LoadedModule(gpu(), broken); }, fails_with("its assembler says"));
  EXPECT_THAT([] { LoadedModule(gpu(), kKernels).function("absent", 0); }, fails_with("no kernel named absent"));
}

TEST(Modules, TakeRoomFromThePool) {
  NEEDS_TEST_DRIVER();
  const auto action = [] {
    gpu().release(gpu().allocate(8 * kMib));
    const LoadedModule module(gpu(), kKernels);
    return std::to_string(gpu().memory_stats().cached_bytes);
  };
  expect_report("FAIL", "cuModuleLoadDataEx:1:2", action, "(^|\n)0$");
}

TEST(Streams, TakeRoomFromThePoolToLaunch) {
  NEEDS_TEST_DRIVER();
  const auto action = [] {
    const Array array(3);
    gpu().release(gpu().allocate(64 * kMib));
    array.double_on(gpu().compute());
    gpu().compute().launch(Graph(gpu(), [&](Stream& stream) { array.double_on(stream); }));
    gpu().compute().finish();
    return fmt::format("{} {}", array.read()[0], gpu().memory_stats().cached_bytes < 64 * kMib);
  };
  expect_report("FAIL", "cuLaunchKernel:1:2", action, "(^|\n)12 true$");
  expect_report("FAIL", "cuGraphLaunch:1:2", action, "(^|\n)12 true$");
}

TEST(Graphs, RunOnlyWhenLaunchedAndTakeNewAddressesAndSteps) {
  const Array first(1), second(1);
  Stream& stream = gpu().compute();
  Graph graph(gpu(), [&](Stream& recorded) { first.double_on(recorded); });
  EXPECT_THAT(first.read(), all(1));
  stream.launch(graph);
  stream.launch(graph);
  graph.update([&](Stream& recorded) { second.double_on(recorded); });
  stream.launch(graph);
  graph.update([&](Stream& recorded) {
    recorded.fill(second.block.data(), 9, 1);
    recorded.copy(second.block.data() + 4, first.block.data(), 4);
  });
  stream.launch(graph);
  stream.finish();
  EXPECT_THAT(first.read(), all(4));
  Words expected(32, 2);
  expected[0] = 9, expected[1] = 4;
  EXPECT_EQ(second.read(), expected);
}

TEST(Graphs, LeaveNoCaptureOpenAfterAnError) {
  const auto work = [](Stream&) { fail(ErrorCode::kInternal, "no work"); };
  EXPECT_THAT([&] { Graph(gpu(), work); }, fails_with("no work"));
  EXPECT_THAT(Array(2).read(), all(2));
}

TEST(Pool, AsksTheDriverForNothingInASteadyStep) {
  NEEDS_TEST_DRIVER();
  const auto step = [] {
    const DeviceBlock blocks[] = {{gpu(), 1}, {gpu(), 5 * kMib}, {gpu(), 1000}, {gpu(), 3 * kMib}};
    for (const DeviceBlock& block : blocks) EXPECT_EQ(address_of(block.data()) % 256, 0);
  };
  step();
  const int64_t allocations = driver_calls("cuMemAlloc");
  step();
  EXPECT_EQ(driver_calls("cuMemAlloc"), allocations);
}

TEST(Pool, GivesBackWhatItKeepsBeforeItRunsOut) {
  NEEDS_TEST_DRIVER();
  const auto action = [] {
    const DeviceBlock kept(gpu(), 100);
    for (const int64_t mib : {6, 8, 14}) gpu().release(gpu().allocate(mib * kMib));
    return std::to_string(address_of(gpu().allocate(15 * kMib)));
  };
  expect_report("MEMORY", "16777216", action, "^Out of memory allocating 15728640 bytes .* GPU 0: arrays hold 100 ");
}

TEST(Pool, KeepsToTheLimit) {
  gpu().trim_memory();
  gpu().limit_memory(4 * kMib);
  EXPECT_THAT([] { gpu().allocate(4 * kMib + 1); }, fails_with("--stretto_memory_limit_bytes is 4194304"));
  gpu().limit_memory(0);
  EXPECT_NE(DeviceBlock(gpu(), 4 * kMib + 1).data(), nullptr);
  EXPECT_THAT([] { gpu().allocate(INT64_MAX); }, fails_with("GiB are free"));
}

}  // namespace
}  // namespace stretto::cuda
