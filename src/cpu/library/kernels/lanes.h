// Vectors of the widest size, and moving them to and from memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "base/inlining.h"
#include "cpu/library/kernels/target.h"

namespace stretto::cpu::STRETTO_ISA {

template <typename T, int kBytes>
struct LanesOf {
  typedef T Type __attribute__((vector_size(kBytes)));  // NOLINT(modernize-use-using): GCC drops an alias's attribute
};

template <typename T, int kBytes = kVectorBytes>
using Lanes = typename LanesOf<T, kBytes>::Type;

template <typename T>
constexpr int kLaneCount = kVectorBytes / sizeof(T);

// Shuffles are cheapest within a group of 16 bytes.
template <typename T>
constexpr int kGroupLanes = 16 / sizeof(T);

template <typename V>
STRETTO_INLINE V read(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof(V));
  return value;
}

template <typename V>
STRETTO_INLINE void write(void* to, V value) {
  __builtin_memcpy(to, &value, sizeof(V));
}

template <typename To, typename From>
STRETTO_INLINE To reinterpret(From value) {
  return __builtin_bit_cast(To, value);
}

template <typename T>
STRETTO_INLINE T lesser(T a, T b) {
  return a < b ? a : b;
}

template <typename T>
STRETTO_INLINE T greater(T a, T b) {
  return a > b ? a : b;
}

// Lane i is lane pick(i) of `a` followed by `b`.
template <int kCount, typename V, typename Pick>
STRETTO_INLINE auto shuffle(V a, V b, Pick /*pick*/) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) __attribute__((always_inline)) {
    return __builtin_shufflevector(a, b, Pick{}(kLane)...);
  }(std::make_integer_sequence<int, kCount>{});
}

template <typename T>
STRETTO_INLINE Lanes<T> filled(T value) {
  const Lanes<T> first = {value};
  return shuffle<kLaneCount<T>>(first, first, [](int) { return 0; });
}

// Transposes the square that each group of lanes forms across `rows`.
template <typename T, int kBytes = kVectorBytes>
STRETTO_INLINE void transpose_groups(Lanes<T, kBytes>* rows) {
  constexpr int kSide = kGroupLanes<T>;
  constexpr int kCount = kBytes / sizeof(T);
  STRETTO_UNROLL for (int round = 1; round < kSide; round *= 2) {
    Lanes<T, kBytes> zipped[kSide];
    STRETTO_UNROLL for (int i = 0; i < kSide / 2; ++i) {
      zipped[2 * i] = shuffle<kCount>(rows[i], rows[i + kSide / 2], [](int lane) {
        return lane / kSide * kSide + lane % kSide / 2 + lane % 2 * kCount;
      });
      zipped[2 * i + 1] = shuffle<kCount>(rows[i], rows[i + kSide / 2], [](int lane) {
        return lane / kSide * kSide + (kSide + lane % kSide) / 2 + lane % 2 * kCount;
      });
    }
    STRETTO_UNROLL for (int i = 0; i < kSide; ++i) rows[i] = zipped[i];
  }
}

// Groups that lie `step` bytes apart.
template <int kBytes = kVectorBytes>
STRETTO_INLINE Lanes<uint64_t, kBytes> read_groups(const std::byte* from, int64_t step) {
  if constexpr (kBytes == 16) {
    return read<Lanes<uint64_t, 16>>(from);
  } else {
    return shuffle<kBytes / 8>(read_groups<kBytes / 2>(from, step),
                               read_groups<kBytes / 2>(from + kBytes / 32 * step, step), [](int lane) { return lane; });
  }
}

template <int kBytes = kVectorBytes>
STRETTO_INLINE void write_groups(std::byte* to, int64_t step, Lanes<uint64_t, kBytes> groups) {
  if constexpr (kBytes == 16) {
    write(to, groups);
  } else {
    constexpr int kHalf = kBytes / 16;
    write_groups<kBytes / 2>(to, step, shuffle<kHalf>(groups, groups, [](int lane) { return lane; }));
    write_groups<kBytes / 2>(to + kBytes / 32 * step, step,
                             shuffle<kHalf>(groups, groups, [](int lane) { return kHalf + lane; }));
  }
}

// The first kGroupLanes columns of kLaneCount rows that lie `row_bytes` apart.
template <typename T>
STRETTO_INLINE void read_columns(const void* from, int64_t row_bytes, Lanes<T>* columns) {
  STRETTO_UNROLL for (int i = 0; i < kGroupLanes<T>; ++i) {
    columns[i] = reinterpret<Lanes<T>>(
        read_groups(static_cast<const std::byte*>(from) + i * row_bytes, kGroupLanes<T> * row_bytes));
  }
  transpose_groups<T>(columns);
}

// The reverse. It spoils `columns`.
template <typename T>
STRETTO_INLINE void write_columns(void* to, int64_t row_bytes, Lanes<T>* columns) {
  transpose_groups<T>(columns);
  STRETTO_UNROLL for (int i = 0; i < kGroupLanes<T>; ++i) {
    write_groups(static_cast<std::byte*>(to) + i * row_bytes, kGroupLanes<T> * row_bytes,
                 reinterpret<Lanes<uint64_t>>(columns[i]));
  }
}

}  // namespace stretto::cpu::STRETTO_ISA
