#include "cpu/library/batch.h"

namespace stretto::cpu {

Batch::Batch(const std::vector<View>& arrays, const Dims& dims) : array_count_(arrays.size()) {
  for (int64_t dim : dims) {
    Axis axis{arrays[0].dims[dim]};
    if (axis.size == 1) continue;
    count_ *= axis.size;
    bool follows_on = !axes_.empty();
    for (size_t i = 0; i < arrays.size(); ++i) {
      axis.steps.push_back(step_of(arrays[i], dim));
      follows_on = follows_on && axes_.back().steps[i] == axis.steps[i] * axis.size;
    }
    if (follows_on) {
      axis.size *= axes_.back().size;
      axes_.pop_back();
    }
    axes_.push_back(std::move(axis));
  }
}

Batch::Axis Batch::take_densest(int array) {
  if (axes_.empty()) return {1, Dims(array_count_)};
  const auto densest = std::min_element(axes_.begin(), axes_.end(),
                                        [&](const Axis& a, const Axis& b) { return a.steps[array] < b.steps[array]; });
  Axis result = std::move(*densest);
  axes_.erase(densest);
  count_ /= result.size;
  return result;
}

Split::Split(int64_t items, double nanoseconds_each, int threads) : items_(items), threads_(threads) {
  constexpr double kLeastTaskNanoseconds = 4000;
  constexpr int64_t kTasksPerThread = 8;
  const double worthwhile = static_cast<double>(items) * nanoseconds_each / kLeastTaskNanoseconds;
  const int64_t most = threads == 1 ? 1 : std::min(items, threads * kTasksPerThread);
  tasks_ = std::max<int64_t>(1, static_cast<int64_t>(std::min(worthwhile, static_cast<double>(most))));
  if (tasks_ > threads && tasks_ < items) tasks_ -= tasks_ % threads;
}

}  // namespace stretto::cpu
