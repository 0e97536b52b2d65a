// The memory of buffers and temporaries. Freed large blocks are kept for reuse, so that a steady step takes no page
// faults. What is kept never raises the footprint much above the most that was in use at once, and goes back to the
// system after a few idle seconds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace stretto {

// Uninitialised bytes. At least kAlignment more, past the end, may be read.
class Block {
 public:
  static constexpr int64_t kAlignment = 64;

  Block() = default;
  // Throws RESOURCE_EXHAUSTED if the machine has no room.
  explicit Block(int64_t bytes);
  Block(Block&& other) noexcept { swap(other); }
  Block& operator=(Block other) noexcept {
    swap(other);
    return *this;
  }
  ~Block() {
    if (start_ != nullptr) release();
  }

  std::byte* data() const { return data_; }
  int64_t size() const { return size_; }

 private:
  void swap(Block& other) noexcept {
    std::swap(start_, other.start_);
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
  }
  void release() noexcept;

  std::byte* start_ = nullptr;  // of the allocation, a little before the data
  std::byte* data_ = nullptr;
  int64_t size_ = 0;
};

struct MemoryStats {
  int64_t bytes_in_use = 0;
  int64_t peak_bytes_in_use = 0;
  int64_t allocations = 0;
  int64_t largest_allocation = 0;
  int64_t cached_bytes = 0;
  int64_t capacity = 0;  // the machine's memory and swap, capped by the cgroup's limit
};

MemoryStats memory_stats();

// Throws RESOURCE_EXHAUSTED if so many bytes would not fit even in an empty machine.
void check_capacity(int64_t bytes);

}  // namespace stretto
