#include "comm/network/inbox.h"

#include <algorithm>

#include "base/error.h"

namespace stretto::network {
namespace {

template <typename Value>
std::optional<Value> take_first(std::multimap<uint64_t, Value>& entries, uint64_t tag) {
  const auto found = entries.lower_bound(tag);
  if (found == entries.end() || found->first != tag) return std::nullopt;
  return std::move(entries.extract(found).mapped());
}

}  // namespace

void defer(Deferred& deferred, Transport::Completion completion, std::exception_ptr failure) {
  deferred.emplace_back([completion = std::move(completion), failure = std::move(failure)] { completion(failure); });
}

std::exception_ptr Inbox::length_failure(int64_t sent, const Receive& receive) const {
  if (sent == std::ssize(receive.data)) return nullptr;
  return std::make_exception_ptr(
      Error(ErrorCode::kFailedPrecondition,
            fmt::format("process {} sent {} bytes where {} were expected. All processes must run the same programs in "
                        "the same order.",
                        peer_, sent, receive.data.size())));
}

void Inbox::receive(uint64_t tag, std::span<std::byte> data, Transport::Completion completion, Deferred& deferred) {
  Receive receive = {data, std::move(completion)};
  std::unique_lock lock(mutex_);
  if (const std::optional<Block> message = take_first(early_, tag)) {
    lock.unlock();
    const std::exception_ptr failure = length_failure(message->size(), receive);
    if (!failure) std::copy_n(message->data(), data.size(), data.data());
    defer(deferred, std::move(receive.completion), failure);
  } else if (closed_) {
    defer(deferred, std::move(receive.completion), closed_);
  } else if (arriving_ && arriving_->early && arriving_->tag == tag) {
    attach(std::move(receive), deferred);
  } else {
    receives_.emplace(tag, std::move(receive));
  }
}

void Inbox::attach(Receive receive, Deferred& deferred) {
  if (const std::exception_ptr failure = length_failure(arriving_->bytes, receive)) {
    defer(deferred, std::move(receive.completion), failure);
  } else {
    if (arriving_->early) std::copy_n(arriving_->early->data(), arriving_->arrived, receive.data.data());
    arriving_->receive = std::move(receive);
  }
  arriving_->early.reset();
}

void Inbox::begin(const FrameHeader& header, Deferred& deferred) {
  if (std::optional<Receive> receive = take_first(receives_, header.tag)) {
    arriving_ = Arriving{header.tag, header.message_bytes};
    attach(std::move(*receive), deferred);
  } else {
    arriving_ = Arriving{header.tag, header.message_bytes, 0, std::nullopt, Block(header.message_bytes)};
  }
}

void Inbox::deliver(const FrameHeader& header, std::span<const std::byte> payload, Deferred& deferred) {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  const bool follows = arriving_ ? header.tag == arriving_->tag && header.message_bytes == arriving_->bytes &&
                                       header.offset == arriving_->arrived
                                 : header.offset == 0 && header.message_bytes >= 0;
  if (!follows || std::ssize(payload) > header.message_bytes - header.offset) {
    fail(ErrorCode::kInternal, "it sent {} bytes at offset {} of a message of {}, which is out of place",
         payload.size(), header.offset, header.message_bytes);
  }
  if (!arriving_) begin(header, deferred);
  Arriving& message = *arriving_;
  if (message.receive) std::ranges::copy(payload, message.receive->data.data() + message.arrived);
  if (message.early) std::ranges::copy(payload, message.early->data() + message.arrived);
  message.arrived += std::ssize(payload);
  if (message.arrived < message.bytes) return;
  if (message.receive) defer(deferred, std::move(message.receive->completion));
  if (message.early) early_.emplace(message.tag, std::move(*message.early));
  arriving_.reset();
}

void Inbox::drop_arriving(const std::exception_ptr& failure, Deferred& deferred) {
  if (!arriving_) return;
  if (arriving_->receive) defer(deferred, std::move(arriving_->receive->completion), failure);
  arriving_->receive.reset();
  arriving_->early.reset();
}

void Inbox::abandon() {
  const std::lock_guard lock(mutex_);
  // As if the message had never been sent: its receive goes back to the head of the line.
  if (arriving_ && arriving_->receive) {
    receives_.emplace_hint(receives_.lower_bound(arriving_->tag), arriving_->tag, std::move(*arriving_->receive));
  }
  arriving_.reset();
}

void Inbox::cancel(const std::function<bool(uint64_t)>& test, const std::exception_ptr& failure, Deferred& deferred) {
  const std::lock_guard lock(mutex_);
  if (arriving_ && test(arriving_->tag)) drop_arriving(failure, deferred);
  std::erase_if(early_, [&](const auto& entry) { return test(entry.first); });
  for (auto entry = receives_.begin(); entry != receives_.end();) {
    if (test(entry->first)) {
      defer(deferred, std::move(entry->second.completion), failure);
      entry = receives_.erase(entry);
    } else {
      ++entry;
    }
  }
}

void Inbox::close(const std::exception_ptr& failure, Deferred& deferred) {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  closed_ = failure;
  drop_arriving(failure, deferred);
  for (auto& [tag, receive] : receives_) defer(deferred, std::move(receive.completion), failure);
  receives_.clear();
}

}  // namespace stretto::network
