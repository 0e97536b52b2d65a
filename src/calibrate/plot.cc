#include "calibrate/plot.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace stretto::calibrate {
namespace {

constexpr int kWidth = 920, kHeight = 360, kLeft = 100, kRight = 640, kTop = 45, kBottom = 315;
constexpr const char* kColours[] = {"#2a6fb0", "#d1500f", "#2e8540", "#8250df",
                                    "#b08800", "#c2255c", "#0b7285", "#59636e"};

// Whole powers of ten, from one place on the page to another.
struct Axis {
  int from, to;
  int least = 99, greatest = -99;

  void cover(double value) {
    least = std::min(least, static_cast<int>(std::floor(std::log10(value))));
    greatest = std::max({greatest, least + 1, static_cast<int>(std::ceil(std::log10(value)))});
  }
  double place(double value) const { return from + (to - from) * (std::log10(value) - least) / (greatest - least); }
};

std::string text(double x, double y, std::string_view words, const char* attributes) {
  std::string escaped;
  for (char character : words)
    escaped += character == '<' ? "&lt;" : character == '&' ? "&amp;" : std::string{character};
  return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y, attributes, escaped);
}

std::string label(int exponent, const std::string& unit) {
  constexpr const char* kPrefixes[] = {"", "k", "M", "G", "T", "P"};
  const int thousands = std::clamp(exponent / 3, 0, 5);
  return fmt::format("{:g} {}{}", std::pow(10.0, exponent - 3 * thousands), kPrefixes[thousands], unit);
}

std::string grid(const Chart& chart, const Axis& x, const Axis& y) {
  std::string svg;
  for (int exponent = x.least; exponent <= x.greatest; ++exponent) {
    const double at = x.place(std::pow(10.0, exponent));
    svg += fmt::format("<path d='M{:.1f} {}V{}' stroke='#dfe3e8'/>", at, kTop, kBottom);
    svg += text(at, kBottom + 18, label(exponent, chart.size_unit), "text-anchor='middle'");
  }
  for (int exponent = y.least; exponent <= y.greatest; ++exponent) {
    const double at = y.place(std::pow(10.0, exponent));
    svg += fmt::format("<path d='M{} {:.1f}H{}' stroke='#dfe3e8'/>", kLeft, at, kRight);
    svg += text(kLeft - 8, at + 4, label(exponent, chart.rate_unit), "text-anchor='end'");
  }
  return svg;
}

// A dot is a line of no length with round ends.
std::string stroke(const Curve& curve, const std::string& path) {
  return fmt::format("<path d='{}' fill='none' stroke='{}' stroke-linecap='round' stroke-width='{}'{}/>\n", path,
                     kColours[curve.colour % std::size(kColours)], curve.style == Curve::Style::kDots ? 4 : 1.5,
                     curve.style == Curve::Style::kDashes ? " stroke-dasharray='4'" : "");
}

std::string panel(const Chart& chart) {
  Axis x = {kLeft, kRight}, y = {kBottom, kTop};
  for (const Curve& curve : chart.curves) {
    for (const auto& [size, rate] : curve.points) {
      x.cover(size);
      y.cover(rate);
    }
  }
  std::string svg = text(kLeft, 28, chart.title, "font-size='15' font-weight='bold'") + grid(chart, x, y);
  int legend = kTop;
  for (const Curve& curve : chart.curves) {
    const bool is_dots = curve.style == Curve::Style::kDots;
    std::string path;
    for (const auto& [size, rate] : curve.points) {
      path += fmt::format("{}{:.1f} {:.1f}h0", is_dots || path.empty() ? 'M' : 'L', x.place(size), y.place(rate));
    }
    legend += 18;
    path += fmt::format("M{} {}h{}", kRight + 20, legend - 4, is_dots ? 0 : 20);
    svg += text(kRight + 48, legend, curve.name, "");
    svg += stroke(curve, path);
  }
  return svg;
}

}  // namespace

std::string draw(const Chart& chart) {
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{}' height='{}' font-family='sans-serif' font-size='12'>\n"
      "<rect width='100%' height='100%' fill='white'/>\n{}</svg>\n",
      kWidth, kHeight, panel(chart));
}

}  // namespace stretto::calibrate
