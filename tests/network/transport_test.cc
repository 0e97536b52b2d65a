#include <chrono>
#include <future>
#include <random>
#include <thread>

#include <gtest/gtest.h>

#include "base/error.h"
#include "comm/network/outbox.h"
#include "comm/network/probe.h"
#include "comm/network/ucx_transport.h"
#include "runtime/trace.h"

namespace stretto::network {
namespace {

using Bytes = std::vector<std::byte>;

Bytes random_bytes(int64_t size) {
  std::minstd_rand random(size + 1);
  Bytes bytes(size);
  for (int64_t i = 0; i < size; i += 1 + size / 4096) bytes[i] = static_cast<std::byte>(random());
  return bytes;
}

// The end of one operation.
class Ending {
 public:
  Transport::Completion completion() const {
    return [promise = promise_](const std::exception_ptr& failure) {
      try {
        if (failure) std::rethrow_exception(failure);
        promise->set_value("");
      } catch (const Error& error) {
        promise->set_value(error.what());
      }
    };
  }
  bool has_come() const { return future_.wait_for(std::chrono::seconds(0)) == std::future_status::ready; }
  std::string error() const { return future_.get(); }
  testing::AssertionResult failed_with(std::string_view text) const {
    return testing::AssertionResult(error().find(text) != std::string::npos) << error();
  }

 private:
  std::shared_ptr<std::promise<std::string>> promise_ = std::make_shared<std::promise<std::string>>();
  std::shared_future<std::string> future_ = promise_->get_future();
};

Ending send(Transport& transport, int peer, uint64_t tag, std::span<const std::byte> data) {
  Ending ending;
  transport.send(peer, tag, data, ending.completion());
  return ending;
}

Ending receive(Transport& transport, int peer, uint64_t tag, std::span<std::byte> data) {
  Ending ending;
  transport.receive(peer, tag, data, ending.completion());
  return ending;
}

using Job = std::vector<std::shared_ptr<UcxTransport>>;

// Only the first `connected` take part. The others listen and stay silent, as behind a cut link.
Job make_job(int processes, TransportSettings settings = {}, int connected = 100) {
  settings.hosts.assign(processes, "here");
  settings.interface = interface_toward("127.0.0.1:1");
  Job job;
  std::vector<std::string> addresses;
  for (; settings.process < processes; ++settings.process) {
    job.push_back(make_ucx_transport(settings));
    addresses.push_back(job.back()->address());
  }
  for (int process = 0; process < std::min(processes, connected); ++process) job[process]->connect(addresses);
  return job;
}

TEST(Transport, DeliversEverySizeWhicheverSideComesFirst) {
  const Job job = make_job(2);
  for (int64_t size : Dims{0, 1, 65536, 65537, kFrameBytes - 1, kFrameBytes, kFrameBytes + 1, 20 * kFrameBytes + 3}) {
    const Bytes data = random_bytes(size);
    Bytes awaited(size), early(size);
    const Ending received = receive(*job[1], 0, ~0ULL, awaited);
    const Ending first = send(*job[0], 1, 7, data);
    EXPECT_EQ(send(*job[0], 1, ~0ULL, data).error(), "");
    EXPECT_EQ(first.error() + received.error(), "");
    EXPECT_EQ(receive(*job[1], 0, 7, early).error(), "");
    EXPECT_TRUE(awaited == data && early == data) << size;
  }
}

TEST(Transport, KeepsSendersApartAndEqualTagsInOrder) {
  constexpr int kProcesses = 4, kMessages = 50;
  const Job job = make_job(kProcesses);
  const auto message = [](int from, int to, int i) { return random_bytes(from + 4 * to + 9001 * i); };
  std::vector<std::jthread> threads;
  for (int self = 0; self < kProcesses; ++self) {
    threads.emplace_back([&, self] {
      EXPECT_EQ(largest_of_all(*job[self], self), kProcesses - 1);
      for (int i = 0; i < kMessages * kProcesses; ++i) {
        const int peer = i % kProcesses;
        if (peer != self) EXPECT_EQ(send(*job[self], peer, 1, message(self, peer, i / kProcesses)).error(), "");
      }
      for (int i = 0; i < kMessages * kProcesses; ++i) {
        const int peer = i % kProcesses;
        if (peer == self) continue;
        const Bytes expected = message(peer, self, i / kProcesses);
        Bytes got(expected.size());
        EXPECT_EQ(receive(*job[self], peer, 1, got).error(), "");
        EXPECT_TRUE(got == expected);
      }
    });
  }
}

TEST(Transport, ALengthThatDiffersFailsOnlyItsReceive) {
  const Job job = make_job(2);
  const Bytes data = random_bytes(3 * kFrameBytes);
  Bytes small(8), whole(data.size());
  const Ending wrong = receive(*job[1], 0, 1, small), right = receive(*job[1], 0, 3, whole);
  for (uint64_t tag : {1, 2, 3}) EXPECT_EQ(send(*job[0], 1, tag, data).error(), "");
  EXPECT_TRUE(wrong.failed_with("bytes where 8 were expected"));
  EXPECT_EQ(right.error(), "");
  EXPECT_TRUE(receive(*job[1], 0, 2, small).failed_with("process 0 sent"));
  EXPECT_TRUE(small == Bytes(8) && whole == data);
}

TEST(Transport, WhatAPeerSentBeforeLeavingStillArrives) {
  Job job = make_job(3);
  const Bytes data = random_bytes(8 << 20);
  Bytes got(data.size());
  const Ending never = receive(*job[1], 0, 2, {}), sent = send(*job[0], 1, 1, data);
  job[0]->leave("ValueError: oops");
  job[0].reset();
  EXPECT_EQ(sent.error() + receive(*job[1], 0, 1, got).error(), "");
  EXPECT_TRUE(got == data);
  EXPECT_TRUE(never.failed_with("process 0 (here) has left the job: ValueError: oops"));
  EXPECT_TRUE(send(*job[2], 0, 1, {}).failed_with("process 0 (here) has left"));
  EXPECT_EQ(send(*job[1], 2, 1, {}).error() + receive(*job[2], 1, 1, {}).error(), "");
}

TEST(Transport, ASilentPeerIsLostAndAnIdleOneIsNot) {
  const Job job = make_job(3, {.timeout_seconds = 1}, 2);
  const Bytes data(32 << 20);
  const Ending idle = receive(*job[0], 1, 1, {}), stuck = send(*job[0], 2, 1, data);
  EXPECT_TRUE(receive(*job[0], 2, 1, {}).failed_with("lost process 2 (here): nothing has come from it for 1 s"));
  EXPECT_TRUE(stuck.failed_with("lost process 2"));
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  EXPECT_FALSE(idle.has_come());
  EXPECT_EQ(send(*job[1], 0, 1, {}).error() + idle.error(), "");
}

TEST(Transport, TheProbeGivesBothSidesOneRate) {
  const Job job = make_job(2);
  auto other = std::async(std::launch::async, [&] { return probe_link(*job[1], 0); });
  const LinkMeasurement link = probe_link(*job[0], 1);
  EXPECT_GT(link.round_trip_seconds, 0);
  EXPECT_EQ(link.bytes_per_second, other.get().bytes_per_second);
}

TEST(Arena, MapsAtStartUpAndAgainOnlyWhenFull) {
  start_tracing();
  const Job job = make_job(1, {.arena_bytes = 3 << 10});
  std::unique_ptr<NetworkBuffer> thirds[3];
  for (auto& third : thirds) EXPECT_TRUE((third = job[0]->allocate(1000))->is_in_arena());
  EXPECT_FALSE(job[0]->allocate(1)->is_in_arena());
  for (int i : {0, 2, 1}) thirds[i].reset();
  EXPECT_TRUE(job[0]->allocate(3 << 10)->is_in_arena());
  const std::vector<Trace::Event> events = stop_tracing().tracks.at(0).events;
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[0].name + events[1].name, "MapDmaBufferMapDmaBuffer");
  EXPECT_THROW(make_job(1, {.arena_bytes = INT64_MAX}), Error);
}

// An outbox joined to an inbox, a frame at a time.
class Frames : public testing::Test {
 protected:
  void pass(int count) {
    while (const Frame* frame = count-- > 0 ? outbox.take_frame() : nullptr) {
      if (frame->header.kind == FrameKind::kAbandon) inbox.abandon();
      if (frame->header.kind == FrameKind::kData) inbox.deliver(frame->header, frame->payload, deferred);
      outbox.frame_sent(deferred);
    }
    for (const auto& call : std::exchange(deferred, {})) call();
  }

  Outbox outbox{0, 0};
  Inbox inbox{0};
  Deferred deferred;
  const Bytes data = random_bytes(3 * kFrameBytes);
  Bytes got = Bytes(data.size());
  Ending sent, received;
  const std::function<bool(uint64_t)> first_tag = [](uint64_t tag) { return tag == 1; };
  const std::exception_ptr cancelled = std::make_exception_ptr(Error(ErrorCode::kCancelled, "cancelled"));
};

TEST_F(Frames, AReceiveJoinsAMessageHalfway) {
  outbox.send(1, data, sent.completion(), deferred);
  pass(1);
  inbox.receive(1, got, received.completion(), deferred);
  pass(2);
  EXPECT_EQ(sent.error() + received.error(), "");
  EXPECT_TRUE(got == data);
}

TEST_F(Frames, NothingIsWrittenAfterACancelledReceive) {
  inbox.receive(1, got, received.completion(), deferred);
  outbox.send(1, data, sent.completion(), deferred);
  pass(1);
  inbox.cancel(first_tag, cancelled, deferred);
  pass(2);
  EXPECT_EQ(sent.error() + received.error(), "cancelled");
  EXPECT_TRUE(Bytes(got.begin() + kFrameBytes, got.end()) == Bytes(2 * kFrameBytes));
}

TEST_F(Frames, ACancelledSendEndsWhenItsFrameIsOutAndSparesTheNext) {
  const Ending next;
  outbox.send(1, data, sent.completion(), deferred);
  outbox.send(2, data, next.completion(), deferred);
  const Frame* frame = outbox.take_frame();
  outbox.cancel(first_tag, cancelled, deferred);
  EXPECT_TRUE(deferred.empty());
  inbox.deliver(frame->header, frame->payload, deferred);
  outbox.frame_sent(deferred);
  inbox.receive(2, got, received.completion(), deferred);
  pass(4);
  EXPECT_EQ(sent.error() + next.error() + received.error(), "cancelled");
  EXPECT_TRUE(got == data);
}

TEST_F(Frames, LengthsAndOffsetsAreChecked) {
  const auto deliver = [&](uint64_t tag, int64_t bytes, int64_t offset, int64_t size) {
    inbox.deliver({0, 0, FrameKind::kData, tag, bytes, offset}, std::span(data).first(size), deferred);
  };
  inbox.receive(1, std::span(got).first(16), received.completion(), deferred);
  for (const Dims& bad : {Dims{1, -1, 0, 0}, {1, 16, 8, 8}, {1, 16, -8, 8}, {1, 16, 0, 17}, {2, INT64_MAX, 0, 8}}) {
    EXPECT_THROW(deliver(bad[0], bad[1], bad[2], bad[3]), Error);
  }
  deliver(1, 16, 0, 8);
  for (const Dims& bad : {Dims{2, 16, 8, 8}, {1, 32, 8, 8}, {1, 16, 0, 8}, {1, 16, 9, 7}, {1, 16, 8, 9}}) {
    EXPECT_THROW(deliver(bad[0], bad[1], bad[2], bad[3]), Error);
  }
  EXPECT_TRUE(Bytes(got.begin() + 8, got.end()) == Bytes(got.size() - 8));
}

TEST(Interface, FollowsTheRouteOrTheName) {
  for (const char* address : {"127.0.0.1", "127.0.1.1:80", "localhost:1234", "dns:///localhost:1"}) {
    EXPECT_TRUE(interface_toward(address).is_loopback) << address;
  }
  EXPECT_TRUE(interface_named("lo").is_loopback);
  EXPECT_THROW(interface_named("../lo"), Error);
}

}  // namespace
}  // namespace stretto::network
