#include "calibrate/fit.h"

#include <algorithm>
#include <cmath>

namespace stretto::calibrate {

// Least squares, one constant at a time, with each observation weighted down by its last error.
std::vector<double> fit_constants(std::span<const Observation> observations) {
  constexpr int kSweeps = 2000;
  constexpr double kNoise = 0.02;
  std::vector<double> constants(observations.front().factors.size());
  for (size_t turn = 0; turn < kSweeps * constants.size(); ++turn) {
    const size_t free = turn % constants.size();
    double slope = 0, curvature = 0;
    for (const auto& [seconds, fixed, factors] : observations) {
      double error = 1 - fixed / seconds;
      for (size_t i = 0; i < constants.size(); ++i) error -= constants[i] * factors[i] / seconds;
      const double factor = factors[free] / seconds, weight = 1 / std::max(std::abs(error), kNoise);
      slope += weight * factor * error;
      curvature += weight * factor * factor;
    }
    if (curvature > 0) constants[free] = std::max(constants[free] + slope / curvature, 0.0);
  }
  return constants;
}

}  // namespace stretto::calibrate
