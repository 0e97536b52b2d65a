// Vector arithmetic for the microkernels, at any width, so that tests can run every machine's tiles on the host.
#pragma once

#if defined(__aarch64__)
#include <arm_neon.h>
#elif !__has_builtin(__builtin_elementwise_fma)
#include <immintrin.h>
#endif

#include "cpu/library/kernels/lanes.h"
#include "cpu/library/microkernel.h"

namespace stretto::cpu::STRETTO_ISA {

// How a bf16 is stored.
using Bf16Bits = uint16_t;

// One element is a plain scalar.
template <typename T, int kCount>
using Elements = std::conditional_t<kCount == 1, T, Lanes<T, sizeof(T) * kCount>>;

// `kCount` adjacent elements, as the type they are summed in.
template <typename Sum, typename Stored, int kCount>
STRETTO_INLINE Elements<Sum, kCount> read_widened(const std::byte* from) {
  const auto stored = read<Elements<Stored, kCount>>(from);
  if constexpr (std::is_same_v<Stored, Sum>) {
    return stored;
  } else if constexpr (std::is_same_v<Stored, Bf16Bits>) {
    return reinterpret<Elements<Sum, kCount>>(read_widened<uint32_t, int16_t, kCount>(from) << 16);
  } else if constexpr (kCount == 1) {
    return static_cast<Sum>(stored);
  } else {
    return __builtin_convertvector(stored, Elements<Sum, kCount>);
  }
}

// a * b + c, rounded once.
template <typename Sum, typename V>
STRETTO_INLINE V multiply_add(V a, V b, V c) {
  if constexpr (std::is_integral_v<Sum>) {
    return a * b + c;
  } else if constexpr (std::is_same_v<V, float>) {
    return __builtin_fmaf(a, b, c);
  } else if constexpr (std::is_same_v<V, double>) {
    return __builtin_fma(a, b, c);
#if __has_builtin(__builtin_elementwise_fma)
  } else {
    return __builtin_elementwise_fma(a, b, c);
#else
#if defined(__aarch64__)
  } else if constexpr (sizeof(V) == 16) {
    if constexpr (sizeof(Sum) == 4) return vfmaq_f32(c, a, b);
    if constexpr (sizeof(Sum) == 8) return vfmaq_f64(c, a, b);
#else
  } else if constexpr (sizeof(V) == 32) {
    if constexpr (sizeof(Sum) == 4) return _mm256_fmadd_ps(a, b, c);
    if constexpr (sizeof(Sum) == 8) return _mm256_fmadd_pd(a, b, c);
  } else if constexpr (sizeof(V) == 64 && kVectorBytes == 64) {
    if constexpr (sizeof(Sum) == 4) return _mm512_fmadd_ps(a, b, c);
    if constexpr (sizeof(Sum) == 8) return _mm512_fmadd_pd(a, b, c);
#endif
  } else {
    for (size_t i = 0; i < sizeof(V) / sizeof(Sum); ++i) c[i] = multiply_add<Sum, Sum>(a[i], b[i], c[i]);
    return c;
#endif
  }
}

// Vectors of `kCount` sums, whose operands lie in memory as `StoredType`.
template <typename SumType, typename StoredType, int kCount, bool kIsBf16 = std::is_same_v<StoredType, Bf16Bits>>
struct Arithmetic {
  using Sum = SumType;
  using Stored = StoredType;
  using Vector = Elements<Sum, kCount>;
  using Widened = Arithmetic<Sum, Sum, kCount, kIsBf16>;
  using Scalar = Arithmetic<Sum, Stored, 1, kIsBf16>;

  static constexpr int kLanes = kCount;
  static constexpr bool kBf16 = kIsBf16;
  static constexpr int kGroup = kGroupLanes<Sum>;

  STRETTO_INLINE static Vector splat(Sum value) { return value - Vector{}; }
  STRETTO_INLINE static Vector load(const std::byte* from) { return read_widened<Sum, Stored, kLanes>(from); }
  STRETTO_INLINE static Sum load_one(const std::byte* from) { return read_widened<Sum, Stored, 1>(from); }
  STRETTO_INLINE static Vector fma(Vector a, Vector b, Vector c) { return multiply_add<Sum>(a, b, c); }

  STRETTO_INLINE static Vector gather(const std::byte* from, const int64_t* lanes) {
    Vector vector = {};
    STRETTO_UNROLL for (int lane = 0; lane < kLanes; ++lane) vector[lane] = load_one(from + lanes[lane]);
    return vector;
  }

  // Lane l of vectors[g] becomes element g of those at from + lanes[l].
  STRETTO_INLINE static void load_transposed(const std::byte* from, const int64_t* lanes, Vector (&vectors)[kGroup]) {
    STRETTO_UNROLL for (int g = 0; g < kGroup; ++g) vectors[g] = load_groups<kLanes>(from, lanes + g);
    transpose_groups<Sum, sizeof(Vector)>(vectors);
  }

 private:
  // A group from every kGroup-th lane.
  template <int kWidth>
  STRETTO_INLINE static Elements<Sum, kWidth> load_groups(const std::byte* from, const int64_t* lanes) {
    if constexpr (kWidth == kGroup) {
      return read_widened<Sum, Stored, kGroup>(from + lanes[0]);
    } else {
      return shuffle<kWidth>(load_groups<kWidth / 2>(from, lanes), load_groups<kWidth / 2>(from, lanes + kWidth / 2),
                             [](int lane) { return lane; });
    }
  }
};

}  // namespace stretto::cpu::STRETTO_ISA
