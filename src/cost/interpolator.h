// The time of work of any size, from the rates measured at some sizes.
#pragma once

#include <array>
#include <vector>

#include "cost/tables.h"

namespace stretto {

class Interpolator {
 public:
  using Point = std::array<double, 4>;  // axes that are not used are zero throughout
  struct Sample {
    Point point;
    double rate = 0;  // work a second
  };

  Interpolator() = default;
  // A point's work is the product of its coordinates on the axes from `first_work_axis` up to `axes`. The samples need
  // not fill a grid: along each axis, the neighbours are taken among those that agree on the axes before it.
  Interpolator(std::vector<Sample> samples, int axes, int first_work_axis = 0);

  bool empty() const { return samples_.empty(); }
  // The least and the greatest coordinate on each axis.
  const Point& least() const { return least_; }
  const Point& greatest() const { return greatest_; }

  // Beyond the samples, every method keeps the last rate. Below them, the multilinear one keeps the first time.
  double seconds(const Point& query, Interpolation method) const;

 private:
  using Range = std::span<const Sample>;

  double work(const Point& point) const;
  double multilinear(Range range, const Point& query, int axis) const;
  void find_corners(Range range, const Point& query, int axis, std::vector<const Sample*>& corners) const;

  std::vector<Sample> samples_;  // sorted, and each point once
  int axes_ = 0, first_work_axis_ = 0;
  Point least_{}, greatest_{};
};

}  // namespace stretto
