#include "numerics/accuracy.h"

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

namespace stretto {
namespace {

constexpr int64_t kBatch = 1 << 14;

template <typename Function>
constexpr MathFunction both(Opcode opcode, Function function) {
  return {opcode, function, function};
}

#define REFERENCE(opcode, expression) both(Opcode::opcode, [](auto x, [[maybe_unused]] auto y) { return expression; })
constexpr MathFunction kFunctions[] = {
    REFERENCE(kExp, std::exp(x)),        REFERENCE(kExpm1, std::expm1(x)),
    REFERENCE(kLog, std::log(x)),        REFERENCE(kLog1p, std::log1p(x)),
    REFERENCE(kTanh, std::tanh(x)),      REFERENCE(kLogistic, 1 / (1 + std::exp(-x))),
    REFERENCE(kErf, std::erf(x)),        REFERENCE(kSin, std::sin(x)),
    REFERENCE(kCos, std::cos(x)),        REFERENCE(kTan, std::tan(x)),
    REFERENCE(kAsin, std::asin(x)),      REFERENCE(kAcos, std::acos(x)),
    REFERENCE(kAtan2, std::atan2(x, y)), REFERENCE(kSinh, std::sinh(x)),
    REFERENCE(kCosh, std::cosh(x)),      REFERENCE(kAsinh, std::asinh(x)),
    REFERENCE(kAcosh, std::acosh(x)),    REFERENCE(kAtanh, std::atanh(x)),
    REFERENCE(kPower, std::pow(x, y)),   REFERENCE(kCbrt, std::cbrt(x)),
    REFERENCE(kRsqrt, 1 / std::sqrt(x)), REFERENCE(kRemainder, std::fmod(x, y)),
};
#undef REFERENCE

template <typename F, typename Wide>
double error_in_ulps(F actual, Wide exact) {
  using Limits = std::numeric_limits<F>;
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) == std::isnan(actual) ? 0 : INFINITY;
  if (std::signbit(exact) != std::signbit(actual)) return INFINITY;
  if (std::isinf(actual) || std::isinf(exact) || exact == 0) return actual == static_cast<F>(exact) ? 0 : INFINITY;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(actual - exact), Limits::digits - 1 - exponent));
}

template <typename F>
void measure(const MathFunction& function, Subnormals subnormals, const std::vector<F>& xs, const std::vector<F>& ys,
             WorstCase& worst) {
  std::vector<F> results;
  {
    const FloatModeScope mode(subnormals);
    results = Operation{function.opcode, sizeof(F) == 4 ? ElementType::kF32 : ElementType::kF64}.on<F>(xs, ys);
  }
  const auto underflows = [&](auto value) {
    return value != 0 && std::abs(value) < std::numeric_limits<F>::min() * F{1.001};
  };
  for (size_t i = 0; i < xs.size(); ++i) {
    const auto exact = [&] {
      if constexpr (sizeof(F) == 4) {
        return function.for_f32(xs[i], ys[i]);
      } else {
        return function.for_f64(xs[i], ys[i]);
      }
    }();
    if (subnormals == Subnormals::kFlush && (underflows(xs[i]) || underflows(ys[i]) || underflows(exact))) continue;
    const double ulps = error_in_ulps(results[i], exact);
    if (ulps > worst.ulps) worst = {ulps, xs[i], ys[i]};
  }
}

template <typename F>
std::vector<F> special_values() {
  using Limits = std::numeric_limits<F>;
  std::vector<F> values;
  for (const F value :
       {F{0},
        F{0.5},
        F{1},
        F{2},
        F{3},
        F{2.5},
        F{0x1p18},
        F{0x1p32},
        F{504847.6875},
        1 / Limits::epsilon(),
        2 / Limits::epsilon(),
        Limits::denorm_min(),
        Limits::min(),
        Limits::max(),
        std::log(Limits::max()),
        std::log(Limits::min()),
        std::log(Limits::denorm_min()),
        std::acosh(Limits::max()),
        Limits::infinity(),
        Limits::quiet_NaN(),
        static_cast<F>(sizeof(F) == 4 ? 0x1.f37c8ap95 : 0x1.6ac5b262ca1ffp849)}) {  // nearest to a multiple of pi / 2
    for (const F near : {std::nextafter(value, F{0}), value, std::nextafter(value, Limits::infinity())}) {
      values.insert(values.end(), {near, -near});
    }
  }
  return values;
}

template <typename F>
F random_value(std::mt19937_64& random) {
  using Bits = std::conditional_t<sizeof(F) == 4, uint32_t, uint64_t>;
  const double unit = static_cast<double>(static_cast<int64_t>(random())) * 0x1p-63;
  const auto power = [&](int low, int high) {
    return std::ldexp(1.0, low + static_cast<int>(random() % (high - low)));
  };
  switch (random() % 8) {
    case 0:
      return std::bit_cast<F>(static_cast<Bits>(random()));
    case 1:
      return static_cast<F>(unit * power(-60, 45));
    case 2:
      return static_cast<F>(std::copysign(1, unit) + unit * (random() % 2 == 0 ? 1 : -1) * power(-54, 0));
    case 3:
      return static_cast<F>(std::round(unit * power(1, 40)) * std::numbers::pi / 2);
    case 4:
      return static_cast<F>(unit * power(3, 11));
    default:
      return static_cast<F>(unit * power(-2, 4));
  }
}

template <typename F>
WorstCase sample(const MathFunction& function, Subnormals subnormals, int64_t count) {
  WorstCase worst;
  const std::vector<F> specials = special_values<F>();
  for (const F y : arity_of(function.opcode) == 2 ? specials : std::vector<F>{1}) {
    measure(function, subnormals, specials, std::vector<F>(specials.size(), y), worst);
  }
  std::mt19937_64 random(1);
  std::vector<F> xs(kBatch);
  std::vector<F> ys(kBatch, 1);
  for (int64_t done = 0; done < count; done += kBatch) {
    for (int64_t i = 0; i < kBatch; ++i) {
      xs[i] = random_value<F>(random);
      if (arity_of(function.opcode) == 2) ys[i] = random_value<F>(random);
      // Random pairs would seldom give a power that is large or small, yet in range.
      if (function.opcode == Opcode::kPower && i % 2 == 0) ys[i] /= std::log(std::abs(xs[i]));
    }
    measure(function, subnormals, xs, ys, worst);
  }
  return worst;
}

}  // namespace

std::span<const MathFunction> math_functions() { return kFunctions; }

WorstCase sample_error(const MathFunction& function, ElementType type, Subnormals subnormals, int64_t count) {
  return (type == ElementType::kF32 ? sample<float> : sample<double>)(function, subnormals, count);
}

WorstCase sweep_f32_error(const MathFunction& function, uint32_t stride) {
  WorstCase worst;
  std::vector<float> xs(kBatch);
  const std::vector<float> ys(kBatch, 1);
  for (uint64_t bits = 0; bits >> 32 == 0;) {
    for (float& x : xs) x = std::bit_cast<float>(static_cast<uint32_t>(bits += stride));
    measure(function, Subnormals::kKeep, xs, ys, worst);
  }
  return worst;
}

}  // namespace stretto
