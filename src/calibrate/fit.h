#pragma once

#include <span>
#include <vector>

namespace stretto::calibrate {

// A measured time, which a model puts at `fixed` plus the sum of each constant times its factor.
struct Observation {
  double seconds;
  double fixed;
  std::vector<double> factors;
};

// The constants, none negative, with the least sum of relative errors. Unlike squares, that lets no disturbed
// measurement pull them far.
std::vector<double> fit_constants(std::span<const Observation> observations);

}  // namespace stretto::calibrate
