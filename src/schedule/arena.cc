#include "schedule/arena.h"

#include <map>
#include <set>

#include "base/error.h"

namespace stretto {
namespace {

constexpr int64_t kLineBytes = 64;
constexpr int64_t kPageBytes = 4096;
constexpr int64_t kMostBytes = int64_t{1} << 62;
constexpr int64_t kLeastSavedBytes = 256 << 10;
constexpr int64_t kMostLaidOutGreedily = 8192;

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

ArenaLayout lay_out_by_time(const std::vector<Lifetime>& lifetimes) {
  Dims order = count_to(static_cast<int64_t>(lifetimes.size()));
  std::ranges::sort(order, {}, [&](int64_t i) { return std::tuple(lifetimes[i].first, -lifetimes[i].bytes, i); });
  ArenaLayout layout{Dims(lifetimes.size())};
  FreeSpace space;
  int64_t live_bytes = 0;
  std::multimap<int, int64_t> live;  // by last time
  for (int64_t i : order) {
    while (!live.empty() && live.begin()->first < lifetimes[i].first) {
      const int64_t ended = live.begin()->second;
      space.give_back(layout.offsets[ended], padded(lifetimes[ended].bytes));
      live_bytes -= padded(lifetimes[ended].bytes);
      live.erase(live.begin());
    }
    layout.offsets[i] = space.take(padded(lifetimes[i].bytes));
    layout.live_bytes = std::max(layout.live_bytes, live_bytes += padded(lifetimes[i].bytes));
    live.emplace(lifetimes[i].last, i);
  }
  layout.bytes = space.end();
  return layout;
}

enum class Precedence : uint8_t { kLargest, kLongest };

// Each in turn goes to the lowest offset at which it meets no other. That takes quadratic time, so all but the largest
// are laid out by time, above them.
ArenaLayout lay_out_greedily(const std::vector<Lifetime>& lifetimes, Precedence precedence) {
  Dims order = count_to(std::ssize(lifetimes));
  std::ranges::sort(order, {}, [&](int64_t i) { return std::tuple(-lifetimes[i].bytes, lifetimes[i].first, i); });
  const Dims rest(order.begin() + std::min(std::ssize(order), kMostLaidOutGreedily), order.end());
  order.resize(order.size() - rest.size());
  if (precedence == Precedence::kLongest) {
    std::ranges::sort(order, {}, [&](int64_t i) {
      return std::tuple(lifetimes[i].first - lifetimes[i].last, -lifetimes[i].bytes, i);
    });
  }
  struct Placed {
    int64_t offset, end;
    int first, last;
  };
  std::vector<Placed> placed;  // by offset
  ArenaLayout layout{Dims(lifetimes.size())};
  for (int64_t i : order) {
    const int64_t bytes = padded(lifetimes[i].bytes);
    int64_t& offset = layout.offsets[i];
    for (const Placed& other : placed) {
      if (other.offset >= offset + bytes) break;
      if (other.first <= lifetimes[i].last && lifetimes[i].first <= other.last) offset = std::max(offset, other.end);
    }
    placed.insert(std::ranges::upper_bound(placed, offset, {}, &Placed::offset),
                  {offset, offset + bytes, lifetimes[i].first, lifetimes[i].last});
    layout.bytes = std::max(layout.bytes, offset + bytes);
  }
  const ArenaLayout above = lay_out_by_time(pick(lifetimes, rest));
  for (size_t i = 0; i < rest.size(); ++i) layout.offsets[rest[i]] = layout.bytes + above.offsets[i];
  layout.bytes += above.bytes;
  return layout;
}

}  // namespace

// By time, a buffer most likely gets memory that is still in cache, so that layout is kept unless it wastes much.
ArenaLayout lay_out_arena(const std::vector<Lifetime>& lifetimes) {
  ArenaLayout best = lay_out_by_time(lifetimes);
  const int64_t live_bytes = best.live_bytes;
  if (best.bytes > kMostBytes / kMostLaidOutGreedily) return best;  // offsets could overflow
  for (Precedence precedence : {Precedence::kLargest, Precedence::kLongest}) {
    const int64_t enough = best.bytes - std::max(kLeastSavedBytes, best.bytes / 100);
    if (live_bytes >= enough) break;
    if (ArenaLayout other = lay_out_greedily(lifetimes, precedence); other.bytes < enough) best = std::move(other);
  }
  best.live_bytes = live_bytes;
  return best;
}

}  // namespace stretto
