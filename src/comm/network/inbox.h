// Matches the messages of one peer with receives, and puts their frames together.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "comm/network/frame.h"
#include "comm/transport.h"
#include "runtime/memory.h"

namespace stretto::network {

// Calls that are due, to be made once no lock is held.
using Deferred = std::vector<std::function<void()>>;

void defer(Deferred& deferred, Transport::Completion completion, std::exception_ptr failure = nullptr);

// Any thread may call it.
class Inbox {
 public:
  explicit Inbox(int peer) : peer_(peer) {}

  void receive(uint64_t tag, std::span<std::byte> data, Transport::Completion completion, Deferred& deferred);
  // Throws, having written nothing, unless the frame begins a message or continues the one under way.
  void deliver(const FrameHeader& header, std::span<const std::byte> payload, Deferred& deferred);
  // The sender has given up the message under way.
  void abandon();
  // Also drops the messages with those tags that have arrived or are arriving.
  void cancel(const std::function<bool(uint64_t)>& test, const std::exception_ptr& failure, Deferred& deferred);
  // Nothing more will arrive. Whole messages can still be received.
  void close(const std::exception_ptr& failure, Deferred& deferred);

 private:
  struct Receive {
    std::span<std::byte> data;
    Transport::Completion completion;
  };
  // It goes to its receive, or waits for one in `early`, or has neither and is dropped.
  struct Arriving {
    uint64_t tag;
    int64_t bytes;
    int64_t arrived = 0;
    std::optional<Receive> receive;
    std::optional<Block> early;
  };

  std::exception_ptr length_failure(int64_t sent, const Receive& receive) const;
  void begin(const FrameHeader& header, Deferred& deferred);
  void attach(Receive receive, Deferred& deferred);
  void drop_arriving(const std::exception_ptr& failure, Deferred& deferred);

  int peer_;
  std::mutex mutex_;
  // Entries with one tag keep their order.
  std::multimap<uint64_t, Receive> receives_;
  std::multimap<uint64_t, Block> early_;
  std::optional<Arriving> arriving_;
  std::exception_ptr closed_;
};

}  // namespace stretto::network
