#include "schedule/arena.h"

#include <map>
#include <set>

#include "base/error.h"

namespace stretto {
namespace {

constexpr int64_t kLineBytes = 64;
constexpr int64_t kPageBytes = 4096;
constexpr int64_t kMostBytes = int64_t{1} << 62;

// Arrays a whole number of pages apart would compete for the same sets of the cache.
int64_t padded(int64_t bytes) {
  const int64_t lines = round_up(std::max<int64_t>(bytes, 1), kLineBytes);
  return lines % kPageBytes == 0 ? lines + 3 * kLineBytes : lines;
}

// Best fit, with neighbouring gaps joined.
class FreeSpace {
 public:
  int64_t take(int64_t bytes) {
    const auto best = by_size_.lower_bound({bytes, 0});
    if (best != by_size_.end()) {
      const auto [size, offset] = *best;
      remove(offset);
      if (size > bytes) add(offset + bytes, size - bytes);
      return offset;
    }
    if (bytes > kMostBytes - end_)
      fail(ErrorCode::kResourceExhausted, "the program needs more than 2^62 bytes of memory");
    const int64_t offset = absorb_gap_before(end_);
    end_ = offset + bytes;
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    int64_t end = offset + bytes;
    if (by_offset_.contains(end)) end += remove(end);
    offset = absorb_gap_before(offset);
    add(offset, end - offset);
  }

  int64_t end() const { return end_; }

 private:
  int64_t absorb_gap_before(int64_t offset) {
    auto gap = by_offset_.lower_bound(offset);
    if (gap == by_offset_.begin()) return offset;
    --gap;
    return gap->first + gap->second == offset ? offset - remove(gap->first) : offset;
  }

  void add(int64_t offset, int64_t bytes) {
    by_offset_[offset] = bytes;
    by_size_.insert({bytes, offset});
  }

  int64_t remove(int64_t offset) {
    const int64_t bytes = by_offset_.at(offset);
    by_offset_.erase(offset);
    by_size_.erase({bytes, offset});
    return bytes;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t end_ = 0;
};

}  // namespace

ArenaLayout lay_out_arena(const std::vector<Lifetime>& lifetimes) {
  Dims order = count_to(static_cast<int64_t>(lifetimes.size()));
  std::ranges::sort(order, {}, [&](int64_t i) { return std::tuple(lifetimes[i].first, -lifetimes[i].bytes, i); });
  ArenaLayout layout{Dims(lifetimes.size())};
  FreeSpace space;
  std::multimap<int, int64_t> live;  // by last time
  for (int64_t i : order) {
    while (!live.empty() && live.begin()->first < lifetimes[i].first) {
      const int64_t ended = live.begin()->second;
      space.give_back(layout.offsets[ended], padded(lifetimes[ended].bytes));
      live.erase(live.begin());
    }
    layout.offsets[i] = space.take(padded(lifetimes[i].bytes));
    live.emplace(lifetimes[i].last, i);
  }
  layout.bytes = space.end();
  return layout;
}

}  // namespace stretto
