// What every kind of device must do with arrays and runs. The test driver runs work only when something waits for it,
// and fails on unordered uses of memory, so on CUDA each of these would show a missing event.
#include "runtime/device.h"

#include <cstring>
#include <thread>

#include <gmock/gmock.h>

#include "compiler/pipeline.h"
#include "cuda/driver/gpu.h"
#include "ir/hlo_parser.h"

namespace stretto {
namespace {

using testing::Each;
using testing::HasSubstr;
using Numbers = std::vector<int32_t>;
using Program = std::shared_ptr<const LoadedProgram>;

constexpr int kLength = 40;

constexpr std::string_view kAdd =
    "ENTRY add { a = s32[40] parameter(0)  b = s32[40] parameter(1)  ROOT c = add(a, b) }";
// Doubles x until its first element reaches the limit. It has no known length, so its first run is queued.
constexpr std::string_view kDoubleUntil = R"(
is_below {
  x = s32[40] parameter(0)  limit = s32[40] parameter(1)
  all = compare(x, limit), direction=LT
  first = slice(all), slice={[0:1]}
  ROOT verdict = pred[] reshape(first)
}
twice { x = s32[40] parameter(0)  limit = s32[40] parameter(1)  y = add(x, x)  ROOT state = tuple(y, limit) }
ENTRY double_until {
  x = s32[40] parameter(0)  limit = s32[40] parameter(1)
  loop = while(x, limit), condition=is_below, body=twice
  ROOT y = get-tuple-element(loop), index=0
})";
// Sends 2x to the host, and squares its reply.
constexpr std::string_view kAskHost = R"(
ENTRY ask {
  x = s32[40] parameter(0)
  start = token[] after-all()
  question = add(x, x)
  sending = (s32[40], u32[], token[]) send(question, start), channel_id=1, is_host_transfer=true
  sent = token[] send-done(sending), channel_id=1, is_host_transfer=true
  receiving = (s32[40], u32[], token[]) recv(sent), channel_id=2, is_host_transfer=true
  received = (s32[40], token[]) recv-done(receiving), channel_id=2, is_host_transfer=true
  reply = get-tuple-element(received), index=0
  ROOT square = multiply(reply, reply)
})";

std::string donating(std::string_view program) {
  return fmt::format("HloModule donating, input_output_alias={{{{}}: (0, {{}}, may-alias)}}\n{}", program);
}

void fill(Storage& storage, int32_t value) {
  const Numbers numbers(storage.size() / sizeof value, value);
  storage.fill_from(Storage(storage.size(), numbers.data(), nullptr));
}

Numbers read(const Storage::Ref& storage) {
  const Storage::Ref copy = copy_of(storage, {});
  copy->wait();
  const auto* first = reinterpret_cast<const int32_t*>(copy->data());
  return {first, first + copy->size() / sizeof *first};
}

// An array that holds back whatever reads it, until it is opened.
struct Gate {
  explicit Gate(Residence residence)
      : storage(std::make_shared<Storage>(4 * kLength, std::make_shared<Event>(), residence)) {}
  void open(int32_t value) const {
    fill(*storage, value);
    storage->written()->finish({});
  }
  Storage::Ref storage;
};

class Devices : public testing::TestWithParam<const char*> {
 protected:
  Devices() { flags.device = GetParam(); }

  Program load(std::string_view text, const Flags& chosen) const {
    return std::make_shared<LoadedProgram>(compile(parse_hlo(text), chosen), 1, chosen.uses_gpus());
  }
  Program load(std::string_view text) const { return load(text, flags); }

  static Storage::Ref put(int32_t value, Residence residence, int64_t length = kLength) {
    auto storage = std::make_shared<Storage>(4 * length, residence);
    fill(*storage, value);
    return storage;
  }
  Storage::Ref put(int32_t value) const { return put(value, here); }

  static Storage::Ref run(Device& on, const Program& program, Storage::Ref a, Storage::Ref b) {
    LaunchRequest launch = {program};
    launch.arguments.push_back(std::move(a));
    launch.arguments.push_back(std::move(b));
    return on.launch(std::move(launch)).results[0];
  }

  std::vector<Residence> residences() const { return {here, there, {here.accelerator, is_gpu}, {}}; }
  int64_t bytes_in_use() const { return (is_gpu ? here.accelerator->memory_stats() : memory_stats()).bytes_in_use; }

  Flags flags;
  const bool is_gpu = std::string_view(GetParam()) == "cuda";
  const Residence here = {is_gpu ? cuda::local_gpus().front() : nullptr};
  const Residence there = {is_gpu ? cuda::local_gpus().back() : nullptr};
  Device device{here.accelerator}, other{there.accelerator};
};

INSTANTIATE_TEST_SUITE_P(On, Devices, testing::Values("cpu", "cuda"), [](const auto& it) { return it.param; });

TEST_P(Devices, CopyBetweenAllKindsOfMemory) {
  for (const int64_t length : {0, 3, 70'001}) {
    for (const Residence& from : residences()) {
      for (const Residence& to : residences()) {
        const Storage::Ref copy = copy_of(put(7, from, length), to);
        EXPECT_TRUE(copy->residence() == to);
        EXPECT_EQ(read(copy), Numbers(length, 7));
      }
    }
  }
}

TEST_P(Devices, TakeArgumentsFromAnywhereAndLeaveThemAsTheyWere) {
  const Program add = load(donating(kAdd));
  for (const Residence& residence : residences()) {
    const Storage::Ref a = put(1, residence), sum = run(device, add, a, put(2, residence));
    EXPECT_TRUE(sum->residence() == here);
    EXPECT_THAT(read(sum), Each(3));
    EXPECT_THAT(read(a), Each(1));
  }
}

TEST_P(Devices, RunTheHostsProgramsToo) {
  EXPECT_THAT(read(run(device, load(donating(kAdd), Flags()), put(1), put(2))), Each(3));
}

TEST_P(Devices, PassUnfinishedResultsToEachOther) {
  const Program add = load(kAdd);
  const Gate gate(here);
  Storage::Ref x = gate.storage;
  std::vector<Storage::Ref> snapshots;
  for (int i = 0; i < 8; ++i) {
    x = copy_of(run(device, add, x, put(1)), there);
    x = copy_of(run(other, add, x, x), here);
    snapshots.push_back(copy_of(x, residences()[i % 4]));
  }
  EXPECT_FALSE(x->is_ready());
  gate.open(0);
  for (int i = 7; i >= 0; --i) EXPECT_THAT(read(snapshots[i]), Each((4 << i) - 2));
}

TEST_P(Devices, WriteOverADonorOnlyAfterItsReaders) {
  const Program add = load(kAdd), add_in_place = load(donating(kAdd));
  const Gate gate(here);
  Storage::Ref x = put(5);
  const std::byte* address = x->data();
  const Storage::Ref reader = run(device, add, x, gate.storage);
  const Storage::Ref heir = run(device, add_in_place, std::move(x), put(100));
  gate.open(1);
  EXPECT_THAT(read(heir), Each(105));
  EXPECT_THAT(read(reader), Each(6));
  EXPECT_EQ(heir->data(), address);
}

TEST_P(Devices, ReuseMemoryAsSoonAsItIsDroppedAndLeakNone) {
  const Program add = load(kAdd), double_until = load(kDoubleUntil);
  const auto step = [&](int i) {
    run(device, double_until, put(1), put(5));
    run(device, add, put(-1), put(-1));
    const Storage::Ref sum = run(device, add, put(i), put(i));
    sum->wait();
    EXPECT_THAT(read(sum), Each(2 * i));
  };
  // Whatever was queued has let go of its arrays once a later run has ended.
  const auto settled_bytes = [&] {
    const Gate gate(here);
    const Launched last = device.launch({add, {gate.storage, gate.storage}});
    gate.open(0);
    last.done->wait();
    return bytes_in_use();
  };
  step(0);
  const int64_t before = settled_bytes();
  for (int i = 1; i < 20; ++i) step(i);
  EXPECT_EQ(settled_bytes(), before);
}

TEST_P(Devices, ServeManyThreadsAtOnce) {
  const Program add = load(donating(kAdd)), double_until = load(kDoubleUntil);
  std::vector<std::jthread> threads;
  for (int number = 1; number <= 4; ++number) {
    threads.emplace_back([&, number] {
      Storage::Ref x = run(device, double_until, put(number), put(3 * number));
      for (int i = 0; i < 10; ++i) x = run(number % 2 == 0 ? device : other, add, std::move(x), put(number));
      EXPECT_THAT(read(x), Each(14 * number));
    });
  }
}

TEST_P(Devices, ShowTheHostFinishedValuesAndOutliveItsErrors) {
  struct Host : HostCalls {
    void call(const Instruction& step, std::span<void* const> operands, std::span<void* const> results) override {
      if (step.is(Opcode::kSend)) return void(std::memcpy(heard.data(), operands[0], 4 * kLength));
      if (heard[0] < 0) fail(ErrorCode::kInvalidArgument, "no negatives");
      std::fill_n(static_cast<int32_t*>(results[0]), kLength, heard.back() + 1);
    }
    Numbers heard = Numbers(kLength);
  } host;
  const Program ask = load(kAskHost);
  const auto answer = [&](int32_t x) { return read(device.launch({ask, {put(x)}, &host}).results[0]); };
  EXPECT_THAT(answer(2), Each(25));
  EXPECT_THAT([&] { answer(-1); }, testing::ThrowsMessage<Error>(HasSubstr("no negatives")));
  EXPECT_THAT(answer(3), Each(49));
}

TEST_P(Devices, PassAFailureToAllThatDependOnItAndGoOn) {
  const Program add = load(kAdd);
  const Gate gate(here);
  const Storage::Ref doomed = run(other, add, copy_of(run(device, add, gate.storage, put(1)), there), put(1));
  gate.storage->written()->finish(Error(ErrorCode::kInternal, "it never came"));
  EXPECT_THAT([&] { read(doomed); }, testing::ThrowsMessage<Error>(HasSubstr("it never came")));
  EXPECT_THAT(read(run(other, add, put(1), put(2))), Each(3));
}

TEST_P(Devices, RefuseAResultThatCannotFitAndGoOn) {
  flags.memory_limit_bytes = int64_t{1} << 50;  // Or the compiler would refuse it.
  const Program huge = load(R"(ENTRY huge {
    x = s32[40] parameter(0)
    ROOT y = s32[100000,1000000,40] broadcast(x), dimensions={2}
  })");
  EXPECT_THAT([&] { device.launch({huge, {put(1)}}).results[0]->wait(); },
              testing::ThrowsMessage<Error>(HasSubstr("Out of memory")));
  EXPECT_THAT(read(run(device, load(kAdd), put(1), put(2))), Each(3));
}

TEST_P(Devices, CancelAnEndlessRunWhenShutDown) {
  auto own = std::make_unique<Device>(here.accelerator);
  const Storage::Ref endless = run(*own, load(kDoubleUntil), put(0), put(1));
  EXPECT_THAT(read(run(device, load(kAdd), put(1), put(2))), Each(3));
  own = nullptr;
  ASSERT_TRUE(endless->is_ready());
  EXPECT_EQ(endless->written()->wait().value_or(Error(ErrorCode::kInternal, "")).code(), ErrorCode::kCancelled);
}

}  // namespace
}  // namespace stretto
