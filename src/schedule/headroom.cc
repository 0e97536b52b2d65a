#include "schedule/headroom.h"

#include <algorithm>

namespace stretto {
namespace {

constexpr int64_t kGone = INT64_MIN / 4;

}  // namespace

Headroom::Headroom(const MemoryModel::Profile& profile, int64_t limit)
    : profile_(profile),
      limit_(limit),
      count_(static_cast<int>(profile.during.size())),
      placed_(count_),
      most_(4 * profile.during.size()),
      added_(most_.size()) {
  for (const std::vector<int>& readers : profile.readers) readers_left_.push_back(static_cast<int>(readers.size()));
  for (int node = 0; node < count_; ++node) add(node, node + 1, profile.during[node], 1, 0, count_);
}

bool Headroom::admits(int node, int first) {
  if (node == first || profile_.taken[node] == 0) return true;
  const int64_t live = most(first, first + 1, 1, 0, count_) - profile_.taken[first];
  if (live + profile_.taken[node] > limit_) return false;
  if (most(first, node, 1, 0, count_) + profile_.kept[node] <= limit_) return true;
  move_ahead(node, first, 1);
  const bool fits = most(first, node, 1, 0, count_) <= limit_;
  move_ahead(node, first, -1);
  return fits;
}

void Headroom::place(int node, int first) {
  placed_[node] = true;
  if (node != first) {
    move_ahead(node, first, 1);
    add(node, node + 1, kGone, 1, 0, count_);
  }
  for (int value : profile_.reads[node]) {
    int& left = readers_left_[value];
    while (left > 0 && placed_[profile_.readers[value][left - 1]]) --left;
  }
}

void Headroom::move_ahead(int node, int first, int64_t sign) {
  add(first, node, sign * profile_.kept[node], 1, 0, count_);
  for (int value : profile_.reads[node]) {
    const std::vector<int>& readers = profile_.readers[value];
    int left = readers_left_[value];
    if (readers[--left] != node) continue;
    while (left > 0 && placed_[readers[left - 1]]) --left;
    add(left > 0 ? readers[left - 1] + 1 : first, node, -sign * profile_.freed[value], 1, 0, count_);
  }
}

void Headroom::add(int begin, int end, int64_t bytes, size_t vertex, int low, int high) {
  if (end <= low || high <= begin || bytes == 0) return;
  if (begin <= low && high <= end) {
    added_[vertex] += bytes;
    most_[vertex] += bytes;
    return;
  }
  const int middle = (low + high) / 2;
  add(begin, end, bytes, 2 * vertex, low, middle);
  add(begin, end, bytes, 2 * vertex + 1, middle, high);
  most_[vertex] = added_[vertex] + std::max(most_[2 * vertex], most_[2 * vertex + 1]);
}

int64_t Headroom::most(int begin, int end, size_t vertex, int low, int high) const {
  if (end <= low || high <= begin) return kGone;
  if (begin <= low && high <= end) return most_[vertex];
  const int middle = (low + high) / 2;
  return added_[vertex] +
         std::max(most(begin, end, 2 * vertex, low, middle), most(begin, end, 2 * vertex + 1, middle, high));
}

}  // namespace stretto
