#include "comm/network/outbox.h"

#include <algorithm>

namespace stretto::network {

void Outbox::send(uint64_t tag, std::span<const std::byte> data, Transport::Completion completion, Deferred& deferred) {
  const std::lock_guard lock(mutex_);
  if (refusal_) return defer(deferred, std::move(completion), refusal_);
  messages_.push_back({tag, data, std::move(completion)});
}

void Outbox::send_heartbeat() {
  const std::lock_guard lock(mutex_);
  if (!refusal_) signals_.push_back(FrameKind::kHeartbeat);
}

void Outbox::say_goodbye(const std::string& reason, const std::exception_ptr& failure) {
  const std::lock_guard lock(mutex_);
  if (refusal_) return;
  refusal_ = failure;
  goodbye_ = reason.substr(0, kFrameBytes);
}

const Frame* Outbox::take_signal(FrameKind kind, std::string_view text) {
  return &out_.emplace(Frame{{job_, sender_, kind}, std::as_bytes(std::span(text))});
}

const Frame* Outbox::take_frame() {
  const std::lock_guard lock(mutex_);
  if (out_ || finished_) return nullptr;
  if (!signals_.empty()) {
    const Frame* frame = take_signal(signals_.front());
    signals_.pop_front();
    return frame;
  }
  if (messages_.empty()) return goodbye_ ? take_signal(FrameKind::kGoodbye, *goodbye_) : nullptr;
  const Message& message = messages_.front();
  const int64_t bytes = std::ssize(message.data);
  return &out_.emplace(Frame{{job_, sender_, FrameKind::kData, message.tag, bytes, message.sent},
                             message.data.subspan(message.sent, std::min(kFrameBytes, bytes - message.sent))});
}

void Outbox::drop_first(const std::exception_ptr& failure, Deferred& deferred) {
  Message& message = messages_.front();
  if (message.sent > 0 && message.sent < std::ssize(message.data)) signals_.push_back(FrameKind::kAbandon);
  defer(deferred, std::move(message.completion), failure);
  messages_.pop_front();
}

void Outbox::frame_sent(Deferred& deferred) {
  const std::lock_guard lock(mutex_);
  if (!out_) return;
  finished_ = out_->header.kind == FrameKind::kGoodbye;
  if (out_->header.kind == FrameKind::kData) {
    Message& message = messages_.front();
    message.sent += std::ssize(out_->payload);
    if (message.cancelled || message.sent == std::ssize(message.data)) drop_first(message.cancelled, deferred);
  }
  out_.reset();
}

void Outbox::cancel(const std::function<bool(uint64_t)>& test, const std::exception_ptr& failure, Deferred& deferred) {
  const std::lock_guard lock(mutex_);
  if (messages_.empty()) return;
  for (auto message = messages_.begin() + 1; message != messages_.end();) {
    if (test(message->tag)) {
      defer(deferred, std::move(message->completion), failure);
      message = messages_.erase(message);
    } else {
      ++message;
    }
  }
  if (!test(messages_.front().tag)) return;
  if (out_ && out_->header.kind == FrameKind::kData) {
    messages_.front().cancelled = failure;  // The network may still read its memory.
  } else {
    drop_first(failure, deferred);
  }
}

void Outbox::close(const std::exception_ptr& failure, Deferred& deferred) {
  const std::lock_guard lock(mutex_);
  if (!refusal_) refusal_ = failure;
  finished_ = true;
  for (Message& message : messages_) defer(deferred, std::move(message.completion), failure);
  messages_.clear();
  out_.reset();
}

bool Outbox::is_idle() {
  const std::lock_guard lock(mutex_);
  return !out_ && messages_.empty() && signals_.empty();
}

bool Outbox::holds_one_message() {
  const std::lock_guard lock(mutex_);
  return messages_.size() == 1;
}

bool Outbox::is_finished() {
  const std::lock_guard lock(mutex_);
  return finished_;
}

}  // namespace stretto::network
