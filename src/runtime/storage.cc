#include "runtime/storage.h"

#include <cstring>

namespace stretto {

Storage::Storage(int64_t bytes, const void* borrowed, std::function<void()> release)
    : size_(bytes), data_(static_cast<std::byte*>(const_cast<void*>(borrowed))), release_(std::move(release)) {}

Storage::~Storage() {
  if (release_) release_();
}

void Storage::wait() const {
  if (written_ == nullptr) return;
  if (const Outcome& failure = written_->wait()) throw Error(*failure);
}

void Storage::on_written(std::function<void(const Outcome&)> callback) const {
  if (written_ == nullptr) return callback({});
  written_->on_ready(std::move(callback));
}

void Storage::place() {
  if (data() != nullptr) return;
  block_ = Block(size_);
  data_.store(block_.data(), std::memory_order_release);
}

void Storage::inherit(const Ref& donor) {
  if (donor.use_count() == 1 && !donor->release_) {
    // Orders the writes to come after the reads of whoever let go of it last.
    std::atomic_thread_fence(std::memory_order_acquire);
    block_ = std::move(donor->block_);
    data_.store(block_.data(), std::memory_order_release);
  } else {
    place();
    std::memcpy(data(), donor->data(), size_);
  }
}

Storage::Ref copy_of(const Storage::Ref& source) {
  auto copy = std::make_shared<Storage>(source->size(), std::make_shared<Event>());
  source->on_written([source, copy](Outcome outcome) {
    try {
      if (!outcome) {
        copy->place();
        std::memcpy(copy->data(), source->data(), source->size());
      }
    } catch (const Error& error) {
      outcome = error;
    }
    copy->written()->finish(std::move(outcome));
  });
  return copy;
}

}  // namespace stretto
