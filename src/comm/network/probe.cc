#include "comm/network/probe.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <future>
#include <vector>

namespace stretto::network {
namespace {

// Messages with one tag keep their order. The tags of collectives are hashes.
constexpr uint64_t kTag = 0;

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

class Operations {
 public:
  Transport::Completion add() {
    auto promise = std::make_shared<std::promise<void>>();
    futures_.push_back(promise->get_future());
    return [promise](const std::exception_ptr& failure) {
      failure ? promise->set_exception(failure) : promise->set_value();
    };
  }
  // For all of them, even if one fails, since they use the caller's memory.
  void wait() {
    for (const auto& future : futures_) future.wait();
    for (auto& future : futures_) future.get();
  }

 private:
  std::vector<std::future<void>> futures_;
};

void exchange(Transport& transport, int peer, std::span<const std::byte> out, std::span<std::byte> in) {
  Operations operations;
  transport.receive(peer, kTag, in, operations.add());
  transport.send(peer, kTag, out, operations.add());
  operations.wait();
}

// Both get the larger of their values, and so take the same decisions.
double larger(Transport& transport, int peer, double own) {
  double other = 0;
  exchange(transport, peer, std::as_bytes(std::span(&own, 1)), std::as_writable_bytes(std::span(&other, 1)));
  return std::max(own, other);
}

double round_trip_seconds(Transport& transport, int peer) {
  constexpr int kTrips = 15;
  std::vector<double> times;
  for (int trip = 0; trip < kTrips; ++trip) {
    const Clock::time_point start = Clock::now();
    for (int way = 0; way < 2; ++way) exchange(transport, peer, {}, {});
    times.push_back(seconds_since(start));
  }
  std::ranges::sort(times);
  return larger(transport, peer, times[kTrips / 2]);
}

}  // namespace

double largest_of_all(Transport& transport, double value) {
  std::vector<double> values(transport.process_count(), value);
  Operations operations;
  for (int peer = 0; peer < transport.process_count(); ++peer) {
    if (peer == transport.process()) continue;
    transport.receive(peer, kTag, std::as_writable_bytes(std::span(&values[peer], 1)), operations.add());
    transport.send(peer, kTag, std::as_bytes(std::span(&value, 1)), operations.add());
  }
  operations.wait();
  return std::ranges::max(values);
}

LinkMeasurement probe_link(Transport& transport, int peer) {
  constexpr int64_t kLeastBytes = 256 << 10, kMostBytes = 8 << 20;
  constexpr double kLongEnoughSeconds = 0.02;
  constexpr int kRepeats = 3;
  LinkMeasurement link = {.round_trip_seconds = round_trip_seconds(transport, peer), .core_seconds_per_byte = 1};
  std::vector<std::byte> out(kLeastBytes), in(kLeastBytes);
  // The first, short exchanges only open TCP's window: a link may let a short burst through above its rate.
  for (int repeats = 0; repeats < kRepeats;) {
    larger(transport, peer, 0);
    const Clock::time_point start = Clock::now();
    const std::clock_t core_start = std::clock();
    exchange(transport, peer, out, in);
    const double core_seconds = static_cast<double>(std::clock() - core_start) / CLOCKS_PER_SEC;
    const double seconds = larger(transport, peer, seconds_since(start));
    if (repeats == 0 && seconds < kLongEnoughSeconds && std::ssize(out) < kMostBytes) {
      out.resize(2 * out.size());
      in.resize(out.size());
      continue;
    }
    ++repeats;
    const double wire_seconds = std::max(seconds - link.round_trip_seconds / 2, seconds / 2);
    link.bytes_per_second = std::max(link.bytes_per_second, std::ssize(out) / wire_seconds);
    link.core_seconds_per_byte = std::min(link.core_seconds_per_byte, core_seconds / std::ssize(out));
  }
  return link;
}

}  // namespace stretto::network
