#pragma once

#include <functional>
#include <memory>

#include "runtime/event.h"
#include "runtime/memory.h"

namespace stretto {

class Accelerator;

// Where an array's bytes lie: in the host's ordinary memory, in an accelerator's, or in the host's but pinned for one.
struct Residence {
  Accelerator* accelerator = nullptr;
  bool is_pinned = false;

  // Null if the host can follow its addresses.
  Accelerator* holder() const { return is_pinned ? nullptr : accelerator; }
  bool operator==(const Residence&) const = default;
};

// An array's bytes, which may not have been computed yet. Once written they change only by being handed on to a
// result, and only by their last holder, so holding a Storage is all that a reader needs.
class Storage {
 public:
  using Ref = std::shared_ptr<Storage>;

  // Memory that the caller writes before sharing it.
  explicit Storage(int64_t bytes, Residence residence = {}) : size_(bytes), residence_(residence) { place(); }
  // Memory that is written when `written` is ready. It takes no room until it is placed.
  Storage(int64_t bytes, std::shared_ptr<Event> written, Residence residence = {})
      : size_(bytes), residence_(residence), written_(std::move(written)) {}
  // Another's memory, which is only read. `release` is called when it is no longer needed.
  Storage(int64_t bytes, const void* borrowed, std::function<void()> release, Residence residence = {});
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  int64_t size() const { return size_; }
  const Residence& residence() const { return residence_; }
  // Null until it is placed.
  std::byte* data() const { return data_.load(std::memory_order_acquire); }
  // Null if it was written from the start.
  const std::shared_ptr<Event>& written() const { return written_; }
  bool is_ready() const { return written_ == nullptr || written_->is_ready(); }
  // Throws the error of the work that was to write it.
  void wait() const;
  // Calls `callback` as soon as it is ready.
  void on_written(std::function<void(const Outcome&)> callback) const;
  // The same for a callback that copies it to `target`. An accelerator's copy may get a thread of its own.
  void on_written_for_copy(const Residence& target, std::function<void(const Outcome&)> callback) const;

  // Gives it memory, unless it has some.
  void place();
  // Gives it the contents of `donor`: the memory itself if no one else can see that, and otherwise a copy.
  void inherit(const Ref& donor);
  // Gives it memory and the contents of `source`, which is ready, wherever the two lie.
  void fill_from(const Storage& source);

 private:
  int64_t size_;
  Residence residence_;
  std::shared_ptr<Event> written_;
  std::atomic<std::byte*> data_ = nullptr;
  Block block_;
  std::shared_ptr<std::byte> accelerators_block_;
  std::function<void()> release_;
};

// A copy, made as soon as `source` is ready.
Storage::Ref copy_of(const Storage::Ref& source, Residence residence);
// `source`, which is ready, if it lies in `holder`'s memory, and otherwise a copy that does. Null stands for the host.
Storage::Ref held_by(Accelerator* holder, Storage::Ref source);

}  // namespace stretto
