#include "cost/interpolator.h"

#include <cmath>

namespace stretto {
namespace {

using Sample = Interpolator::Sample;
using Range = std::span<const Sample>;

// The samples just below and just above `value` on the axis. They are the same ones on a sample or beyond the ends.
std::pair<Range, Range> neighbours(Range range, double value, int axis) {
  const auto coordinate = [axis](const Sample& sample) { return sample.point[axis]; };
  value = std::clamp(value, coordinate(range.front()), coordinate(range.back()));
  const auto above = std::ranges::lower_bound(range, value, {}, coordinate);
  const auto below = coordinate(*above) == value ? above : above - 1;
  return {std::ranges::equal_range(range, coordinate(*below), {}, coordinate),
          std::ranges::equal_range(range, coordinate(*above), {}, coordinate)};
}

double squared_distance(const Interpolator::Point& from, const Interpolator::Point& to) {
  double sum = 0;
  for (size_t axis = 0; axis < from.size(); ++axis) sum += (from[axis] - to[axis]) * (from[axis] - to[axis]);
  return sum;
}

}  // namespace

Interpolator::Interpolator(std::vector<Sample> samples, int axes, int first_work_axis)
    : axes_(axes), first_work_axis_(first_work_axis) {
  std::ranges::sort(samples, {}, [](const Sample& sample) { return std::pair(sample.point, sample.rate); });
  for (size_t first = 0, end = 0; first < samples.size(); first = end) {
    while (end < samples.size() && samples[end].point == samples[first].point) ++end;
    samples_.push_back(samples[(first + end) / 2]);  // the median
  }
  if (!empty()) least_ = samples_[0].point;
  for (const Sample& sample : samples_) {
    for (int axis = 0; axis < axes; ++axis) {
      least_[axis] = std::min(least_[axis], sample.point[axis]);
      greatest_[axis] = std::max(greatest_[axis], sample.point[axis]);
    }
  }
}

double Interpolator::work(const Point& point) const {
  double product = 1;
  for (int axis = first_work_axis_; axis < axes_; ++axis) product *= point[axis];
  return product;
}

double Interpolator::multilinear(Range range, const Point& query, int axis) const {
  if (axis == axes_) return work(range[0].point) / range[0].rate;
  const auto [below, above] = neighbours(range, query[axis], axis);
  const double low = below[0].point[axis];
  const double high = above[0].point[axis];
  const double at_low = multilinear(below, query, axis + 1);
  if (low == high) return axis >= first_work_axis_ && query[axis] > low ? at_low * query[axis] / low : at_low;
  return std::lerp(at_low, multilinear(above, query, axis + 1), (query[axis] - low) / (high - low));
}

void Interpolator::find_corners(Range range, const Point& query, int axis, std::vector<const Sample*>& corners) const {
  if (axis == axes_) return corners.push_back(range.data());
  const auto [below, above] = neighbours(range, query[axis], axis);
  find_corners(below, query, axis + 1, corners);
  find_corners(above, query, axis + 1, corners);
}

double Interpolator::seconds(const Point& query, Interpolation method) const {
  if (method == Interpolation::kMultilinear) return multilinear(samples_, query, 0);
  std::vector<const Sample*> corners;
  find_corners(samples_, query, 0, corners);
  const auto distance = [&](const Sample* corner) { return squared_distance(corner->point, query); };
  const Sample* nearest = std::ranges::min(corners, {}, distance);
  if (method == Interpolation::kNearest || distance(nearest) == 0) return work(query) / nearest->rate;
  double weights = 0;
  double rates = 0;
  for (const Sample* corner : corners) {
    const double weight = 1 / (method == Interpolation::kWeighted ? distance(corner) + 1 : std::sqrt(distance(corner)));
    weights += weight;
    rates += weight * corner->rate;
  }
  return work(query) / (rates / weights);
}

}  // namespace stretto
