#include <cmath>
#include <complex>
#include <limits>

#include <gtest/gtest.h>

#include "numerics/operation.h"

namespace stretto {
namespace {

using Wide = std::complex<long double>;
using Pair = std::complex<float>;
using enum Opcode;

constexpr float kInf = INFINITY;

struct Reference {
  Opcode opcode;
  Wide (*function)(Wide);
};

// clang-format off
constexpr Reference kReferences[] = {
    {kExp, [](Wide z) { return std::exp(z); }},     {kLog, [](Wide z) { return std::log(z); }},
    {kSqrt, [](Wide z) { return std::sqrt(z); }},   {kRsqrt, [](Wide z) { return 1.0L / std::sqrt(z); }},
    {kSin, [](Wide z) { return std::sin(z); }},     {kSinh, [](Wide z) { return std::sinh(z); }},
    {kCos, [](Wide z) { return std::cos(z); }},     {kCosh, [](Wide z) { return std::cosh(z); }},
    {kTan, [](Wide z) { return std::tan(z); }},     {kTanh, [](Wide z) { return std::tanh(z); }},
    {kAsin, [](Wide z) { return std::asin(z); }},   {kAsinh, [](Wide z) { return std::asinh(z); }},
    {kAcos, [](Wide z) { return std::acos(z); }},   {kAcosh, [](Wide z) { return std::acosh(z); }},
    {kAtanh, [](Wide z) { return std::atanh(z); }}, {kSign, [](Wide z) { return z / std::abs(z); }},
    {kCbrt, [](Wide z) { return std::exp(std::log(z) / 3.0L); }},
    {kExpm1, [](Wide z) { return std::abs(z) < 1 ? 2.0L * std::exp(z / 2.0L) * std::sinh(z / 2.0L) : std::exp(z) - 1.0L; }},
    {kLog1p, [](Wide z) { return std::abs(z) < 0.5 ? 2.0L * std::atanh(z / (2.0L + z)) : std::log(z + 1.0L); }},
};
// clang-format on

template <typename F>
std::vector<std::complex<F>> grid(const std::vector<F>& sizes) {
  std::vector<std::complex<F>> points;
  for (const F x : sizes) {
    for (const F y : sizes) points.insert(points.end(), {{x, y}, {-x, y}, {x, -y}, {-x, -y}});
  }
  return points;
}

// Parts are compared on the scale of the whole number. A part that the reference leaves undefined may be anything.
template <typename F>
bool is_close(std::complex<F> actual, Wide exact, int ulps) {
  using Limits = std::numeric_limits<F>;
  if (std::isnan(exact.real()) || std::isnan(exact.imag())) return true;
  const long double scale = std::min<long double>(std::abs(exact), Limits::max());
  const auto part_is_close = [&](F part, long double wanted) {
    return part == static_cast<F>(wanted) ||
           std::abs(part - wanted) <= ulps * Limits::epsilon() * scale + Limits::min();
  };
  return part_is_close(actual.real(), exact.real()) && part_is_close(actual.imag(), exact.imag());
}

template <typename F>
void check_functions(ElementType type) {
  using Limits = std::numeric_limits<F>;
  const auto points = grid<F>({0, Limits::min(), 1e-20, 1e-7, 0.003, 0.6, 0.8, 1, 1 + Limits::epsilon(), 1.5707964, 2.5,
                               19, 21, std::log(Limits::max()) + F{0.2}, 1e7, 1e19, Limits::max(), Limits::infinity()});
  for (const auto& [opcode, function] : kReferences) {
    const auto results = Operation{opcode, type}.on<std::complex<F>>(points);
    for (size_t i = 0; i < points.size(); ++i) {
      // C makes exp(-inf + inf i) zero. JAX's tests want NaN, as for any other infinite angle.
      if ((opcode == kExp || opcode == kExpm1) && std::isinf(points[i].imag())) continue;
      const Wide exact = function(points[i]);
      if (is_close(results[i], exact, 4)) continue;
      ADD_FAILURE() << name_of(opcode) << points[i] << " gives " << results[i] << ", not " << exact;
      break;
    }
  }
}

TEST(ComplexTest, FunctionsAreAccurateOnThePlaneAndItsCuts) {
  check_functions<float>(ElementType::kC64);
  check_functions<double>(ElementType::kC128);
}

TEST(ComplexTest, BinaryOperationsAreAccurate) {
  const std::vector<Pair> points = grid<float>({0.01, 0.7, 1.25, 3});
  for (const Pair b : points) {
    const std::vector<Pair> others(points.size(), b);
    const auto run = [&](Opcode opcode) { return Operation{opcode, ElementType::kC64}.on<Pair>(points, others); };
    const std::array results = {run(kMultiply), run(kDivide), run(kPower)};
    for (size_t i = 0; i < points.size(); ++i) {
      const Wide a = points[i];
      EXPECT_TRUE(is_close(results[0][i], a * Wide(b), 2)) << a << b;
      EXPECT_TRUE(is_close(results[1][i], a / Wide(b), 3)) << a << b;
      EXPECT_TRUE(is_close(results[2][i], std::pow(a, Wide(b)), 32)) << a << b;
    }
  }
}

Pair compute(Opcode opcode, Pair a, Pair b = {}) {
  return Operation{opcode, ElementType::kC64}.on<Pair, Pair>({a}, {b})[0];
}

TEST(ComplexTest, SpecialValues) {
  EXPECT_EQ(compute(kDivide, {1, -2}, {0, 0}), Pair(kInf, -kInf));
  EXPECT_EQ(compute(kDivide, {1, 2}, {kInf, kInf}), Pair(0, 0));
  EXPECT_EQ(compute(kDivide, {0x1p100, 0x1p100}, {0, 0x1p100}), Pair(1, -1));
  EXPECT_EQ(compute(kPower, {0, 0}, {0, 0}), Pair(1, 0));
  EXPECT_EQ(compute(kPower, {0, 0}, {2, 1}), Pair(0, 0));
  EXPECT_EQ(compute(kPower, {3, 0}, {2, 0}), Pair(9, 0));
  EXPECT_TRUE(std::isnan(compute(kExp, {-kInf, kInf}).real()));
  EXPECT_EQ(compute(kLogistic, {-200, 0}), Pair(0, 0));
  EXPECT_EQ(compute(kMaximum, {1, 2}, {1, 3}), Pair(1, 3));
  EXPECT_EQ(compute(kMinimum, {1, 2}, {0, 3}), Pair(0, 3));
  EXPECT_TRUE(is_close(compute(kAtan2, {1e-9, 2e-9}, {1, 0}), std::atan(Wide(1e-9F, 2e-9F)), 4));
  EXPECT_TRUE(is_close(compute(kAtan2, {1, 1}, {2, 0}), std::atan(Wide(0.5, 0.5)), 4));
  const std::vector<Pair> extremes = {{0x3p120, 0x4p120}, {0x3p-140, 0x4p-140}, {NAN, -kInf}};
  EXPECT_EQ((Operation{kAbs, ElementType::kC64, ElementType::kF32}.on<float>(extremes)),
            (std::vector<float>{0x5p120, 0x5p-140, kInf}));
}

}  // namespace
}  // namespace stretto
