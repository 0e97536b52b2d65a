#include "runtime/storage.h"

#include <cstring>

#include "runtime/accelerator.h"
#include "runtime/process_generation.h"
#include "runtime/work_queue.h"

namespace stretto {
namespace {

// A shorter copy takes no longer than waking a thread.
constexpr int64_t kLongCopyBytes = 256 << 10;

// While they copy, the caller goes on. A device's thread never copies what it has just written: room on another
// accelerator may have to wait for a collective there, which in turn waits for that thread's next run.
struct Copiers {
  WorkQueue queue = {"stretto-copy", 4, SIZE_MAX};
};

}  // namespace

Storage::Storage(int64_t bytes, const void* borrowed, std::function<void()> release, Residence residence)
    : size_(bytes),
      residence_(residence),
      data_(static_cast<std::byte*>(const_cast<void*>(borrowed))),
      release_(std::move(release)) {}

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

void Storage::on_written_for_copy(const Residence& target, std::function<void(const Outcome&)> callback) const {
  const bool is_on_host = residence_.accelerator == nullptr && target.accelerator == nullptr;
  if (is_on_host || (size_ < kLongCopyBytes && is_ready())) return on_written(std::move(callback));
  on_written([callback = std::move(callback)](const Outcome& outcome) {
    try {
      of_this_process<Copiers>().queue.push([callback, outcome] { callback(outcome); });
    } catch (const std::exception&) {
      callback(outcome);  // The system has no thread to spare.
    }
  });
}

void Storage::place() {
  if (data() != nullptr) return;
  Accelerator* accelerator = residence_.accelerator;
  if (accelerator == nullptr) {
    block_ = Block(size_);
  } else if (residence_.is_pinned) {
    accelerators_block_ = accelerator->allocate_pinned(size_);
  } else {
    accelerators_block_ = {accelerator->allocate(size_), std::bind_front(&Accelerator::release, accelerator)};
  }
  data_.store(accelerator == nullptr ? block_.data() : accelerators_block_.get(), std::memory_order_release);
}

void Storage::inherit(const Ref& donor) {
  if (donor.use_count() > 1 || donor->release_ || donor->residence_ != residence_) return fill_from(*donor);
  // Orders the writes to come after the reads of whoever let go of it last.
  std::atomic_thread_fence(std::memory_order_acquire);
  block_ = std::move(donor->block_);
  accelerators_block_ = std::move(donor->accelerators_block_);
  data_.store(donor->data(), std::memory_order_release);
}

void Storage::fill_from(const Storage& source) {
  place();
  Accelerator *to = residence_.holder(), *from = source.residence_.holder();
  if (to != nullptr && from != nullptr) {
    to->copy(data(), *from, source.data(), size_);
  } else if (to != nullptr) {
    to->upload(data(), source.data(), size_);
  } else if (from != nullptr) {
    from->download(data(), source.data(), size_);
  } else if (size_ > 0) {
    std::memcpy(data(), source.data(), size_);
  }
}

Storage::Ref copy_of(const Storage::Ref& source, Residence residence) {
  auto copy = std::make_shared<Storage>(source->size(), std::make_shared<Event>(), residence);
  source->on_written_for_copy(residence, [source, copy](Outcome outcome) {
    try {
      if (!outcome) copy->fill_from(*source);
    } catch (const std::exception&) {
      outcome = current_error();
    }
    copy->written()->finish(std::move(outcome));
  });
  return copy;
}

Storage::Ref held_by(Accelerator* holder, Storage::Ref source) {
  if (source->residence().holder() == holder) return source;
  auto copy = std::make_shared<Storage>(source->size(), Residence{holder});
  copy->fill_from(*source);
  return copy;
}

}  // namespace stretto
