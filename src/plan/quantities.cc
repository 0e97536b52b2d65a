#include "plan/quantities.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace stretto::plan {
namespace {

struct Unit {
  std::string_view name;
  double size;
};

struct Range {
  double least, greatest;
};

double parse(std::string_view text, std::initializer_list<Unit> units, Range range, std::string_view what,
             std::string_view expected) {
  text = trim(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const auto unit = std::ranges::find(units, trim(text.substr(end - text.data())), &Unit::name);
  const double value = error == std::errc() && unit != units.end() ? number * unit->size : NAN;
  if (value >= range.least && value <= range.greatest) return value;
  fail(ErrorCode::kInvalidArgument, "{}: expected {}, but got '{}'", what, expected, text);
}

}  // namespace

double parse_seconds(std::string_view text, std::string_view what) {
  return parse(text, {{"s", 1}, {"ms", 1e-3}, {"us", 1e-6}, {"µs", 1e-6}, {"ns", 1e-9}}, {0, 1e6}, what,
               "a time with its unit, such as 2.5ms or 40us");
}

int64_t parse_bytes(std::string_view text, std::string_view what) {
  return static_cast<int64_t>(parse(text,
                                    {{"", 1},
                                     {"KiB", 0x1p10},
                                     {"MiB", 0x1p20},
                                     {"GiB", 0x1p30},
                                     {"TiB", 0x1p40},
                                     {"MB", 1e6},
                                     {"GB", 1e9},
                                     {"TB", 1e12}},
                                    {1 << 12, 1e18}, what, "a size such as 141GB or 80GiB, of at least 4KiB"));
}

int64_t parse_count(std::string_view text, std::string_view what) {
  constexpr std::string_view kExpected = "a whole number from 0 to 1e12";
  const double count = parse(text, {{"", 1}}, {0, 1e12}, what, kExpected);
  if (count != std::floor(count))
    fail(ErrorCode::kInvalidArgument, "{}: expected {}, but got '{}'", what, kExpected, text);
  return static_cast<int64_t>(count);
}

double parse_rate(std::string_view text, double present, std::string_view what) {
  if (text.ends_with("/s")) text.remove_suffix(2);
  return parse(
      text,
      {{"", 1e9}, {"x", present}, {"GB", 1e9}, {"MB", 1e6}, {"Gbit", 1e9 / 8}, {"Gb", 1e9 / 8}, {"Mbit", 1e6 / 8}},
      {1, 1e21}, what, "a speed such as 50GB/s, 400Gbit/s or 2x");
}

}  // namespace stretto::plan
