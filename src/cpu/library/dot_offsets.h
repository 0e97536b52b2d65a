// The byte offsets of a row-major walk over several dimensions, a window at a time.
#pragma once

#include <limits>

#include "base/integers.h"

namespace stretto::cpu {

class Offsets {
 public:
  struct Step {
    int64_t count, bytes;
  };

  // Offset i is base + table[i].
  struct Window {
    int64_t base;
    const int64_t* table;
  };

  static constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

  Offsets() = default;
  // Windows hold at most `longest` offsets. The last step's share of an offset is capped at `limit`.
  Offsets(std::vector<Step> steps, int64_t longest, int64_t limit = kNoLimit);

  // The size of the buffer that `window` needs.
  int64_t buffer_bytes() const { return buffer_bytes_; }

  // The first window, if no buffer is needed.
  const int64_t* table() const { return table_.data(); }

  Window window(int64_t first, int64_t count, std::byte* buffer) const {
    if (first + count <= static_cast<int64_t>(table_.size())) return {0, table_.data() + first};
    if (first + count <= evenly_spaced_) return {first * steps_[0].bytes, table_.data()};
    auto* table = reinterpret_cast<int64_t*>(buffer);
    fill(first, count, table);
    return {0, table};
  }

  int64_t at(int64_t index) const {
    if (index < static_cast<int64_t>(table_.size())) return table_[index];
    if (index < evenly_spaced_) return index * steps_[0].bytes;
    int64_t offset = 0;
    fill(index, 1, &offset);
    return offset;
  }

 private:
  void fill(int64_t first, int64_t count, int64_t* table) const;

  std::vector<Step> steps_;
  int64_t limit_ = kNoLimit;
  Dims table_;                 // the first offsets
  int64_t evenly_spaced_ = 0;  // how many of the first offsets are
  int64_t buffer_bytes_ = 0;
};

}  // namespace stretto::cpu
