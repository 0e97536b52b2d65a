#include "runtime/free_ranges.h"

namespace stretto {

std::byte* FreeRanges::take(int64_t bytes, int64_t longest) {
  const auto fit = by_length_.lower_bound({bytes, nullptr});
  if (fit == by_length_.end() || fit->first > longest) return nullptr;
  std::byte* start = fit->second;
  const int64_t length = remove(lengths_.find(start));
  if (length > bytes) insert(start + bytes, length - bytes);
  return start;
}

bool FreeRanges::take_exactly(std::span<std::byte> range) {
  const auto found = lengths_.find(range.data());
  if (found == lengths_.end() || found->second != std::ssize(range)) return false;
  remove(found);
  return true;
}

void FreeRanges::give(std::span<std::byte> range, std::span<std::byte> whole) {
  std::byte* start = range.data();
  std::byte* end = start + range.size();
  if (const auto next = lengths_.find(end); next != lengths_.end() && end != whole.data() + whole.size()) {
    end += remove(next);
  }
  if (const auto after = lengths_.lower_bound(start); after != lengths_.begin() && start != whole.data()) {
    const auto previous = std::prev(after);
    if (previous->first + previous->second == start) start -= remove(previous);
  }
  insert(start, end - start);
}

void FreeRanges::insert(std::byte* start, int64_t bytes) {
  lengths_.emplace(start, bytes);
  by_length_.emplace(bytes, start);
}

int64_t FreeRanges::remove(Lengths::iterator range) {
  const auto [start, bytes] = *range;
  by_length_.erase({bytes, start});
  lengths_.erase(range);
  return bytes;
}

}  // namespace stretto
