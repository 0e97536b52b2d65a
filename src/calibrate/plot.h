// Rates over sizes, as a picture.
#pragma once

#include <string>
#include <vector>

namespace stretto::calibrate {

struct Curve {
  struct Point {
    double size, rate;  // positive
  };
  enum class Style { kDots, kLine, kDashes };

  std::string name;
  Style style = Style::kLine;
  int colour = 0;
  std::vector<Point> points;
};

struct Chart {
  std::string title, size_unit, rate_unit;
  std::vector<Curve> curves;
};

// An SVG image, with logarithmic axes.
std::string draw(const Chart& chart);

}  // namespace stretto::calibrate
