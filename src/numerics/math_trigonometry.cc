// The circular functions, which split x into n pi / 2 + r with |r| <= pi / 4, and their inverses.
#include <numbers>

#include "numerics/math_coefficients.h"
#include "numerics/math_functions.h"

namespace stretto::math {
namespace {

struct Reduced {
  Scalar quadrant;  // n, in the low two bits
  Scalar r;
  TwoFloats precise_r;
};

// Up to here three parts of pi / 2 are enough.
double reduction_limit(Scalar x) { return is_f32(x) ? 0x1p18 : 0x1p32; }

Reduced reduce(Scalar x) {
  // All are positive, which keeps -0.
  constexpr std::array kF32Parts = {0x1.921fb4p0, 0x1.4442dp-24, 0x1.846988p-48};
  constexpr std::array kF64Parts = {0x1.921fb54442d18p0, 0x1.1a62633145c06p-54, 0x1.c1cd129024e09p-107};
  const std::array<double, 3>& parts = is_f32(x) ? kF32Parts : kF64Parts;
  const auto [n, quadrant] = nearest_integer(x, 2 * std::numbers::inv_pi);
  const Scalar first = fma(n, -parts[0], x);
  const Scalar r = fma(n, -parts[2], fma(n, -parts[1], first));
  const TwoFloats step = exact_product(n, like(x, -parts[1]));
  const auto [high, low] = exact_sum(first, step.high);
  return {quadrant, r, {r, (high - r) + fma(n, -parts[2], low + step.low)}};
}

constexpr int kLimbs = 6;
constexpr uint64_t kLimbMask = 0xffffffff;

// |x| * 2 / pi modulo 4, in limbs of 32 bits from the lowest up, with two bits before the point.
// Only a window of the bits of 2 / pi matters: earlier ones add multiples of 4, and later ones next to nothing.
std::array<Scalar, kLimbs> turns(Scalar x) {
  const Scalar bits = bits_of(abs(x));
  const Scalar mantissa = (bits & low_bits(52)) | uint64_t{1} << 52;
  const Scalar start = signed_max((bits >> 52) - (1075 - 62), 0);
  const auto word = [&](int offset) {
    const Scalar index = resize(start >> 5, ScalarType::kI32) + offset;
    return x.graph->make(ScalarOp::kLookup, ScalarType::kI64, index, {}, {}, static_cast<uint64_t>(Table::kTwoOverPi));
  };
  std::array<Scalar, kLimbs> window;
  std::array<Scalar, kLimbs> product;
  for (int i = 0; i < kLimbs; ++i) {
    const Scalar high = word(kLimbs - 1 - i) << 32;
    window[i] = (high | word(kLimbs - i)) << (start & 31) >> 32;
    product[i] = like(bits, 0);
  }
  for (int half = 0; half < 2; ++half) {
    const Scalar factor = mantissa >> 32 * half & kLimbMask;
    Scalar carry = like(bits, 0);
    for (int i = half; i < kLimbs; ++i) {
      const Scalar sum = factor * window[i - half] + product[i] + carry;
      product[i] = sum & kLimbMask;
      carry = sum >> 32;
    }
  }
  return product;
}

// Payne and Hanek's reduction, on f64.
Reduced reduce_huge(Scalar x) {
  std::array<Scalar, kLimbs> limbs = turns(x);
  const Scalar quadrant = (limbs.back() + (1 << 29)) >> 30;
  limbs.back() = limbs.back() - (quadrant << 30);
  const auto term = [&](int i) {
    return cast(ScalarOp::kSignedToFloat, limbs[i], ScalarType::kF64) * power_of_two(32 * (i - kLimbs) + 2);
  };
  TwoFloats fraction = {term(kLimbs - 1), like(x, 0)};
  for (int i = kLimbs - 2; i > 0; --i) {
    const auto [high, low] = exact_ordered_sum(fraction.high, term(i));
    fraction = {high, fraction.low + low};
  }
  const auto [high, low] = multiply(fraction, two_floats(x, kHalfPi));
  const TwoFloats r = exact_ordered_sum(high, low);
  return {quadrant, r.high, r};
}

Scalar is_odd(Scalar quadrant) { return lt(quadrant << (bit_width(quadrant.type()) - 1), 0); }

// sin(x + turns * pi / 2). The sine and the cosine of one argument share all but the last steps.
Scalar shifted_sine(const Reduced& x, int turns) {
  const Scalar square = x.r * x.r;
  // Adding +0 keeps the sign of a zero r.
  const Scalar sine = fma(x.r, fma(square, evaluate(kSin, square), 0), x.r);
  const Scalar cosine = fma(square, evaluate(kCos, square), 1);
  const Scalar size = turns == 0 ? select(is_odd(x.quadrant), cosine, sine) : select(is_odd(x.quadrant), sine, cosine);
  return times_sign(size, (x.quadrant + turns) << (bit_width(size.type()) - 2));
}

Scalar tangent(const Reduced& x) {
  const auto [r, r_low] = x.precise_r;
  const Scalar square = r * r;
  const Scalar tail = fma(r * square, evaluate(kTan, square), fma(r_low, square, r_low));
  const TwoFloats even = exact_ordered_sum(r, tail);
  const TwoFloats odd = divide({like(r, -1), like(r, 0)}, even);
  return select(is_odd(x.quadrant), odd.high + odd.low, select(eq(r, 0), r, even.high));
}

Scalar circular(Routine routine, const Reduced& x) {
  return routine == Routine::kTan ? tangent(x) : shifted_sine(x, routine == Routine::kCos ? 1 : 0);
}

Scalar circular(Routine routine, Scalar x) {
  return unless_rarely(circular(routine, reduce(x)), gt(abs(x), reduction_limit(x)), routine, x);
}

// turns * pi / 2 + t + t * square * P(square).
Scalar angle(Scalar turns, Scalar t, Scalar square, const Polynomial& polynomial) {
  const TwoFloats half_pi = two_floats(t, kHalfPi);
  const auto [high, low] = exact_ordered_sum(turns * half_pi.high, t);
  return high + fma(t * square, evaluate(polynomial, square), fma(turns, half_pi.low, low));
}

// Above 1/2, asin(x) = pi / 2 - 2 asin(sqrt((1 - x) / 2)).
struct Arcsine {
  Scalar is_far;
  Scalar square;
  Scalar doubled_root;
};

Arcsine reduce_arcsine(Scalar x) {
  const Scalar is_far = gt(abs(x), 0.5);
  const Scalar square = select(is_far, fma(abs(x), -0.5, 0.5), x * x);
  return {is_far, square, sqrt(square) * 2};
}

}  // namespace

Scalar sin(Scalar x) { return circular(Routine::kSin, x); }
Scalar cos(Scalar x) { return circular(Routine::kCos, x); }
Scalar tan(Scalar x) { return circular(Routine::kTan, x); }

Scalar trigonometry_routine(Routine routine, Scalar x) {
  const Scalar result = circular(routine, reduce_huge(x));
  return select(lt(abs(x), INFINITY), routine == Routine::kCos ? result : times_sign(result, x), NAN);
}

Scalar asin(Scalar x) {
  const auto [is_far, square, doubled_root] = reduce_arcsine(x);
  const Scalar turns = select(is_far, like(x, 1), 0);
  return times_sign(angle(turns, select(is_far, -doubled_root, abs(x)), square, kAsin), x);
}

Scalar acos(Scalar x) {
  const auto [is_far, square, doubled_root] = reduce_arcsine(x);
  const Scalar turns = select(is_far, select(lt(x, 0), like(x, 2), 0), 1);
  return angle(turns, select(is_far, times_sign(doubled_root, x), -x), square, kAsin);
}

Scalar atan2(Scalar y, Scalar x) {
  const Scalar across = abs(x);
  const Scalar up = abs(y);
  const Scalar is_steep = gt(up, across);
  const Scalar is_left = has_sign_bit(x);
  const Scalar quotient = select(is_steep, across, up) / select(is_steep, up, across);
  // Two zeros or two infinities have no quotient.
  const Scalar ratio = select(eq(up, across), select(eq(up, 0), like(x, 0), 1), quotient);
  const Scalar turns = select(is_steep, 1, select(is_left, like(x, 2), 0));
  return times_sign(angle(turns, select(is_steep ^ is_left, -ratio, ratio), ratio * ratio, kAtan), y);
}

}  // namespace stretto::math
