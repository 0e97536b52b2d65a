// Host memory that is faulted in and pinned once, for a network card or a GPU to register.
#pragma once

#include <memory>
#include <mutex>

#include "runtime/free_ranges.h"

namespace stretto {

// Any thread may use it.
class HostArena {
 public:
  // Throws RESOURCE_EXHAUSTED, naming the flag, if the machine has no room.
  explicit HostArena(int64_t bytes);

  std::span<std::byte> memory() const { return memory_; }
  bool contains(std::span<const std::byte> data) const;

  // Aligned as a Block is. Null if no free range is long enough. `bytes` is above zero.
  std::byte* take(int64_t bytes);
  void give_back(std::byte* start, int64_t bytes);

  // Records that memory has been mapped since `start_ns`: the arena itself, or more because it is full.
  void trace_start_up(int64_t start_ns) const;
  void trace_overflow(int64_t start_ns, int64_t bytes) const;

 private:
  void trace_mapping(int64_t start_ns, int64_t bytes, const char* cause) const;

  std::shared_ptr<void> mapping_;
  std::span<std::byte> memory_;
  std::mutex mutex_;
  FreeRanges free_;
};

}  // namespace stretto
