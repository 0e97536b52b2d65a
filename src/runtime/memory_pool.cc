#include "runtime/memory_pool.h"

#include "base/integers.h"

namespace stretto {
namespace {

constexpr int64_t kLargestSmallBytes = 1 << 20;
// While a new segment can be had, a range is split only if it is at most so many times what is asked for, or short.
// The longer ones stay whole for the arrays that they were made for.
constexpr int64_t kMostSplitRatio = 4;
constexpr int64_t kAlwaysSplitBytes = 64 << 20;

int64_t padded(int64_t bytes) { return round_up(std::max<int64_t>(bytes, 1), MemoryPool::kAlignment); }

}  // namespace

std::byte* MemoryPool::allocate(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  std::byte* memory = bytes < 0 || bytes > stats_.capacity ? nullptr : find_room(padded(bytes));
  if (memory == nullptr) return nullptr;
  sizes_.emplace(memory, bytes);
  ++stats_.allocations;
  stats_.bytes_in_use += bytes;
  stats_.peak_bytes_in_use = std::max(stats_.peak_bytes_in_use, stats_.bytes_in_use);
  stats_.largest_allocation = std::max(stats_.largest_allocation, bytes);
  return memory;
}

// Freeing comes last, since it may wait for the whole device.
std::byte* MemoryPool::find_room(int64_t bytes) {
  FreeRanges& own = bytes <= kLargestSmallBytes ? small_ : large_;
  if (std::byte* memory = own.take(bytes, std::max(kAlwaysSplitBytes, kMostSplitRatio * bytes))) return memory;
  if (grow(own, bytes)) return own.take(bytes);
  for (FreeRanges* ranges : {&large_, &small_}) {
    if (std::byte* memory = ranges->take(bytes)) return memory;
  }
  return free_unused_segments() && grow(own, bytes) ? own.take(bytes) : nullptr;
}

bool MemoryPool::grow(FreeRanges& ranges, int64_t bytes) {
  const int64_t size = std::min(round_up(bytes, kSegmentUnit), stats_.capacity - held_bytes_);
  std::byte* start = size < bytes ? nullptr : source_.get(size);
  if (start == nullptr) return false;
  segments_.emplace(start, Segment{size, &ranges});
  held_bytes_ += size;
  ranges.give({start, start + size}, {start, start + size});
  return true;
}

void MemoryPool::release(std::byte* memory) noexcept {
  const std::lock_guard lock(mutex_);
  const int64_t bytes = sizes_.extract(memory).mapped();
  const auto& [start, segment] = *segments_.lower_bound(memory);
  segment.ranges->give({memory, memory + padded(bytes)}, {start, start + segment.bytes});
  stats_.bytes_in_use -= bytes;
}

bool MemoryPool::free_unused_segments() {
  return 0 < std::erase_if(segments_, [&](const auto& entry) {
           const auto& [start, segment] = entry;
           if (!segment.ranges->take_exactly({start, start + segment.bytes})) return false;
           held_bytes_ -= segment.bytes;
           source_.free(start);
           return true;
         });
}

bool MemoryPool::trim() {
  const std::lock_guard lock(mutex_);
  return free_unused_segments();
}

void MemoryPool::set_capacity(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  stats_.capacity = bytes;
}

MemoryStats MemoryPool::stats() const {
  const std::lock_guard lock(mutex_);
  MemoryStats stats = stats_;
  stats.cached_bytes = held_bytes_ - stats.bytes_in_use;
  return stats;
}

bool MemoryPool::contains(std::span<const std::byte> data) const {
  const std::lock_guard lock(mutex_);
  const auto segment = segments_.lower_bound(data.data());
  return segment != segments_.end() && data.data() + data.size() <= segment->first + segment->second.bytes;
}

}  // namespace stretto
