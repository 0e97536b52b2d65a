// The unused parts of some memory, which need not be the host's. One thread at a time may use it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <span>

namespace stretto {

class FreeRanges {
 public:
  // The start of the shortest range that is long enough. Null if there is none, or it is longer than `longest`.
  std::byte* take(int64_t bytes, int64_t longest = INT64_MAX);
  // Whether `range` was free, as one range. It is then taken.
  bool take_exactly(std::span<std::byte> range);
  // It merges with the free ranges that touch it within `whole`.
  void give(std::span<std::byte> range, std::span<std::byte> whole);

 private:
  using Lengths = std::map<std::byte*, int64_t>;

  void insert(std::byte* start, int64_t bytes);
  int64_t remove(Lengths::iterator range);

  Lengths lengths_;
  std::set<std::pair<int64_t, std::byte*>> by_length_;
};

}  // namespace stretto
