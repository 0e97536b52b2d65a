// Memory that is slow to get and to free, such as a GPU's. It is got in segments, which are split for use and kept.
#pragma once

#include <functional>
#include <mutex>
#include <unordered_map>

#include "runtime/free_ranges.h"
#include "runtime/memory.h"

namespace stretto {

// Any thread may use it. It never touches the memory.
class MemoryPool {
 public:
  // From the start of a segment. cuBLASLt's fastest kernels ask for this much.
  static constexpr int64_t kAlignment = 256;
  static constexpr int64_t kSegmentUnit = 2 << 20;

  struct Source {
    std::function<std::byte*(int64_t bytes)> get;  // null if there is no room
    std::function<void(std::byte* segment)> free;  // must not throw
  };

  MemoryPool(Source source, int64_t capacity) : source_(std::move(source)) { stats_.capacity = capacity; }
  MemoryPool(const MemoryPool&) = delete;

  // Null if there is no room, even after the unused segments have gone back.
  std::byte* allocate(int64_t bytes);
  void release(std::byte* memory) noexcept;
  // Gives back the segments that are unused. Returns whether there were any.
  bool trim();
  // The segments together never exceed it.
  void set_capacity(int64_t bytes);

  MemoryStats stats() const;
  // Whether one segment holds it all.
  bool contains(std::span<const std::byte> data) const;

 private:
  struct Segment {
    int64_t bytes;
    FreeRanges* ranges;
  };

  std::byte* find_room(int64_t bytes);
  bool grow(FreeRanges& ranges, int64_t bytes);
  bool free_unused_segments();

  const Source source_;
  mutable std::mutex mutex_;
  std::map<std::byte*, Segment, std::greater<>> segments_;  // so that lower_bound finds an address's
  // Small arrays have segments of their own, or one that lives long would keep a large segment from going back.
  FreeRanges small_, large_;
  std::unordered_map<std::byte*, int64_t> sizes_;  // of what is in use
  int64_t held_bytes_ = 0;
  MemoryStats stats_;
};

}  // namespace stretto
