#include "cpu/library/dot_offsets.h"

namespace stretto::cpu {
namespace {

// Uneven walks up to this long are stored whole.
constexpr int64_t kLongestTable = 2048;

}  // namespace

Offsets::Offsets(std::vector<Step> steps, int64_t longest, int64_t limit) : limit_(limit) {
  int64_t total = 1;
  for (size_t i = 0; i < steps.size(); ++i) {
    const Step step = steps[i];
    total *= step.count;
    const bool is_capped = i + 1 == steps.size() && (step.count - 1) * step.bytes > limit;
    if (!is_capped && i + 1 == steps.size()) limit_ = kNoLimit;
    if (!is_capped && step.count == 1) continue;
    if (!is_capped && !steps_.empty() && steps_.back().bytes == step.count * step.bytes) {
      steps_.back() = {steps_.back().count * step.count, step.bytes};
    } else {
      steps_.push_back(step);
    }
  }
  if (steps_.empty()) steps_.push_back({1, 0});

  if (steps_.size() == 1) evenly_spaced_ = limit_ == kNoLimit ? total : limit_ / steps_[0].bytes + 1;
  if (evenly_spaced_ > 0) {
    table_.resize(std::min(total, longest));
  } else if (total <= std::max(longest, kLongestTable)) {
    table_.resize(total);
  }
  fill(0, static_cast<int64_t>(table_.size()), table_.data());
  if (static_cast<int64_t>(table_.size()) < total && evenly_spaced_ < total) buffer_bytes_ = longest * sizeof(int64_t);
}

void Offsets::fill(int64_t first, int64_t count, int64_t* table) const {
  if (count == 0) return;
  const Step inner = steps_.back();
  const Step middle = steps_.size() > 1 ? steps_[steps_.size() - 2] : Step{1, 0};
  const int64_t limit = limit_;
  int64_t inner_index = first % inner.count;
  int64_t middle_index = first / inner.count % middle.count;
  for (int64_t plane = first / inner.count / middle.count; count > 0; ++plane, middle_index = 0) {
    int64_t base = middle_index * middle.bytes;
    int64_t rest = plane;
    for (size_t i = steps_.size(); i-- > 2; rest /= steps_[i - 2].count) {
      base += rest % steps_[i - 2].count * steps_[i - 2].bytes;
    }
    for (; middle_index < middle.count && count > 0; ++middle_index, base += middle.bytes, inner_index = 0) {
      const int64_t run = std::min(count, inner.count - inner_index);
      for (int64_t i = 0; i < run; ++i) table[i] = base + std::min((inner_index + i) * inner.bytes, limit);
      table += run;
      count -= run;
    }
  }
}

}  // namespace stretto::cpu
