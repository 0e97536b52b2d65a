#include "numerics/scalar_loops.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "base/error.h"

namespace stretto {
namespace {

using enum ScalarOp;

#if defined(__aarch64__) && !defined(__clang__)
using Half = __fp16;  // g++ 12 has no _Float16 there
#else
using Half = _Float16;
#endif

// The same bytes are read as floats by one loop and as integers by the next.
template <typename T>
[[gnu::always_inline]] inline T load(const void* array, int64_t i) {
  T value;
  std::memcpy(&value, static_cast<const char*>(array) + i * sizeof(T), sizeof(T));
  return value;
}

template <typename Function, typename R, typename... Args>
[[gnu::always_inline]] inline void map(void* __restrict result, const void* a, const void* b, const void* c,
                                       int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const void* const arrays[] = {a, b, c};
    const R value = [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return static_cast<R>(Function{}(load<Args>(arrays[kIndex], i)...));
    }(std::index_sequence_for<Args...>{});
    std::memcpy(static_cast<char*>(result) + i * sizeof(R), &value, sizeof(R));
  }
}

template <typename R, typename... Args, typename Function>
ScalarLoop loop(Function) {
  return map<Function, R, Args...>;
}

#if defined(__x86_64__)
template <typename Function, typename R, typename... Args>
[[gnu::target("avx2,fma,f16c"), gnu::flatten]] void map_with_avx2(void* result, const void* a, const void* b,
                                                                  const void* c, int64_t count) {
  map<Function, R, Args...>(result, a, b, c, count);
}
#endif

// For operations that the oldest x86-64 machines leave to exact, but slow, library code.
template <typename R, typename... Args, typename Function>
ScalarLoop modern_loop(Function function) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return map_with_avx2<Function, R, Args...>;
#endif
  return loop<R, Args...>(function);
}

template <typename Visit>
ScalarLoop with_unsigned(ScalarType type, Visit visit) {
  const int bytes = byte_width(type);
  if (bytes == 1) return visit(uint8_t{});
  if (bytes == 2) return visit(uint16_t{});
  return bytes == 4 ? visit(uint32_t{}) : visit(uint64_t{});
}

template <typename Visit>
ScalarLoop with_float(ScalarType type, Visit visit) {
  return type == ScalarType::kF32 ? visit(float{}) : visit(double{});
}

template <typename Integer, typename F>
Integer to_integer(F a) {
  using Limits = std::numeric_limits<Integer>;
  constexpr auto kHalfRange = Limits::max() / 2 + 1;
  const F end = 2 * static_cast<F>(kHalfRange);
  return a >= static_cast<F>(Limits::min()) && a < end ? static_cast<Integer>(a) : 0;
}

template <typename F>
ScalarLoop float_loop(ScalarOp op, ScalarType type) {
  // clang-format off
  switch (op) {
    case kAdd: return loop<F, F, F>([](F a, F b) { return a + b; });
    case kSub: return loop<F, F, F>([](F a, F b) { return a - b; });
    case kMul: return loop<F, F, F>([](F a, F b) { return a * b; });
    case kDiv: return loop<F, F, F>([](F a, F b) { return a / b; });
    case kFma: return modern_loop<F, F, F, F>([](F a, F b, F c) { return std::fma(a, b, c); });
    case kSqrt: return loop<F, F>([](F a) { return std::sqrt(a); });
    case kNeg: return loop<F, F>([](F a) { return -a; });
    case kAbs: return loop<F, F>([](F a) { return std::abs(a); });
    case kFloor: return modern_loop<F, F>([](F a) { return std::floor(a); });
    case kCeil: return modern_loop<F, F>([](F a) { return std::ceil(a); });
    case kTrunc: return modern_loop<F, F>([](F a) { return std::trunc(a); });
    case kRoundEven: return modern_loop<F, F>([](F a) { return std::nearbyint(a); });
    case kLesser: return loop<F, F, F>([](F a, F b) { return a < b ? a : b; });
    case kGreater: return loop<F, F, F>([](F a, F b) { return a > b ? a : b; });
    case kEq: return loop<uint8_t, F, F>([](F a, F b) { return a == b; });
    case kNe: return loop<uint8_t, F, F>([](F a, F b) { return a != b; });
    case kLt: return loop<uint8_t, F, F>([](F a, F b) { return a < b; });
    case kLe: return loop<uint8_t, F, F>([](F a, F b) { return a <= b; });
    case kFloatToFloat: return with_float(type, []<typename R>(R) { return loop<R, F>([](F a) { return a; }); });
    case kFloatToSigned: return with_unsigned(type, []<typename R>(R) {
      return loop<R, F>([](F a) { return to_integer<std::make_signed_t<R>>(a); }); });
    case kFloatToUnsigned: return with_unsigned(type, []<typename R>(R) {
      return loop<R, F>([](F a) { return to_integer<R>(a); }); });
    case kFloatToHalf: return modern_loop<Half, float>([](float a) { return a; });
    default: return nullptr;
  }
  // clang-format on
}

template <typename U>
ScalarLoop integer_loop(ScalarOp op, ScalarType type) {
  using S = std::make_signed_t<U>;
  constexpr U kCountMask = 8 * sizeof(U) - 1;
  const auto to_integers = []<typename A>(ScalarType to, A) {
    return with_unsigned(to, []<typename R>(R) { return loop<R, A>([](A a) { return a; }); });
  };
  const auto to_floats = []<typename A>(ScalarType to, A) {
    return with_float(to, []<typename R>(R) { return loop<R, A>([](A a) { return a; }); });
  };
  // clang-format off
  switch (op) {
    case kAdd: return loop<U, U, U>([](U a, U b) { return a + b; });
    case kSub: return loop<U, U, U>([](U a, U b) { return a - b; });
    case kMul: return loop<U, U, U>([](U a, U b) { return 1U * a * b; });
    case kSignedDiv: return loop<U, S, S>([](S a, S b) { return b == 0 || b == -1 ? U(U{0} - U(a)) : U(a / b); });
    case kUnsignedDiv: return loop<U, U, U>([](U a, U b) { return b == 0 ? 0 : a / b; });
    case kSignedRem: return loop<U, S, S>([](S a, S b) { return b == 0 || b == -1 ? 0 : a % b; });
    case kUnsignedRem: return loop<U, U, U>([](U a, U b) { return b == 0 ? 0 : a % b; });
    case kSignedMin: return loop<U, S, S>([](S a, S b) { return a < b ? a : b; });
    case kSignedMax: return loop<U, S, S>([](S a, S b) { return a > b ? a : b; });
    case kUnsignedMin: return loop<U, U, U>([](U a, U b) { return a < b ? a : b; });
    case kUnsignedMax: return loop<U, U, U>([](U a, U b) { return a > b ? a : b; });
    case kShiftLeft: return loop<U, U, U>([](U a, U b) { return a << (b & kCountMask); });
    case kShiftRightLogical: return loop<U, U, U>([](U a, U b) { return a >> (b & kCountMask); });
    case kShiftRightArithmetic: return loop<U, S, U>([](S a, U b) { return a >> (b & kCountMask); });
    case kPopcount: return loop<U, U>([](U a) { return std::popcount(a); });
    case kLeadingZeros: return loop<U, U>([](U a) { return std::countl_zero(a); });
    case kAnd: return loop<U, U, U>([](U a, U b) { return a & b; });
    case kOr: return loop<U, U, U>([](U a, U b) { return a | b; });
    case kXor: return loop<U, U, U>([](U a, U b) { return a ^ b; });
    case kEq: return loop<uint8_t, U, U>([](U a, U b) { return a == b; });
    case kNe: return loop<uint8_t, U, U>([](U a, U b) { return a != b; });
    case kLt: return loop<uint8_t, S, S>([](S a, S b) { return a < b; });
    case kLe: return loop<uint8_t, S, S>([](S a, S b) { return a <= b; });
    case kUnsignedLt: return loop<uint8_t, U, U>([](U a, U b) { return a < b; });
    case kUnsignedLe: return loop<uint8_t, U, U>([](U a, U b) { return a <= b; });
    case kSelect:
    case kSelectRare: return loop<U, uint8_t, U, U>([](uint8_t a, U b, U c) { return a != 0 ? b : c; });
    case kBitcast:
    case kZeroExtend:
    case kTruncate: return to_integers(type, U{});
    case kSignExtend: return to_integers(type, S{});
    case kSignedToFloat: return to_floats(type, S{});
    case kUnsignedToFloat: return to_floats(type, U{});
    case kHalfToFloat: return modern_loop<float, Half>([](Half a) { return a; });
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace

ScalarLoop scalar_loop(ScalarOp op, ScalarType type, ScalarType from) {
  const bool moves_bits = op == kSelect || op == kSelectRare || op == kBitcast;
  const ScalarLoop found =
      is_float(from) && !moves_bits
          ? with_float(from, [&]<typename F>(F) { return float_loop<F>(op, type); })
          : with_unsigned(moves_bits ? type : from, [&]<typename U>(U) { return integer_loop<U>(op, type); });
  STRETTO_CHECK(found != nullptr);
  return found;
}

}  // namespace stretto
