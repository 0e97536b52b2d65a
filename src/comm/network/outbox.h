// What waits to be sent to one peer, cut into frames. Messages leave in order, and signals go between their frames.
#pragma once

#include <deque>
#include <string>

#include "comm/network/inbox.h"

namespace stretto::network {

struct Frame {
  FrameHeader header;
  std::span<const std::byte> payload;
};

// Any thread may call it. One frame at a time is with the network.
class Outbox {
 public:
  Outbox(uint64_t job, int sender) : job_(job), sender_(sender) {}

  void send(uint64_t tag, std::span<const std::byte> data, Transport::Completion completion, Deferred& deferred);
  void send_heartbeat();
  // The goodbye follows the messages that wait. Later ones fail.
  void say_goodbye(const std::string& reason, const std::exception_ptr& failure);

  // Null if there is none, or the last is still out. It stays valid until `frame_sent`.
  const Frame* take_frame();
  void frame_sent(Deferred& deferred);

  void cancel(const std::function<bool(uint64_t)>& test, const std::exception_ptr& failure, Deferred& deferred);
  // Fails all messages, now and later. The network must have let go of the frame that is out.
  void close(const std::exception_ptr& failure, Deferred& deferred);

  bool is_idle();
  bool holds_one_message();
  // It has said goodbye, or is closed.
  bool is_finished();

 private:
  struct Message {
    uint64_t tag;
    std::span<const std::byte> data;
    Transport::Completion completion;
    int64_t sent = 0;
    std::exception_ptr cancelled;
  };
  const Frame* take_signal(FrameKind kind, std::string_view text = {});
  void drop_first(const std::exception_ptr& failure, Deferred& deferred);

  uint64_t job_;
  uint32_t sender_;
  std::mutex mutex_;
  std::deque<Message> messages_;
  std::deque<FrameKind> signals_;
  std::optional<std::string> goodbye_;
  std::optional<Frame> out_;
  bool finished_ = false;
  std::exception_ptr refusal_;
};

}  // namespace stretto::network
