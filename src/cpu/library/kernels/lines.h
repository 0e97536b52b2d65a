// Lines of real or complex numbers in memory, moved into the lanes of vectors and back.
#pragma once

#include "cpu/library/kernels/lanes.h"

namespace stretto::cpu::STRETTO_ISA {

struct Lines {
  std::byte* data = nullptr;
  int64_t count = 0;  // no more than there are lanes
  int64_t length = 0;
  int64_t line_step = 0;  // in bytes, and of either sign
  int64_t element_step = 0;
};

// Part j of element i is vectors[i * pitch + j]. Lanes without a line get zeros.
template <typename T, int kParts>
void read_lines(const Lines lines, Lanes<T>* vectors, int64_t pitch = kParts) {
  using V = Lanes<T>;
  constexpr int kLanes = kLaneCount<T>;
  constexpr int64_t kBytes = kParts * sizeof(T);
  constexpr int64_t kGroup = kGroupLanes<T> / kParts;
  const std::byte* from = lines.data;
  if (lines.count == kLanes && lines.line_step == kBytes) {
    for (int64_t i = 0; i < lines.length; ++i, from += lines.element_step, vectors += pitch) {
      if constexpr (kParts == 1) {
        vectors[0] = read<V>(from);
      } else {
        const V low = read<V>(from);
        const V high = read<V>(from + kVectorBytes);
        vectors[0] = shuffle<kLanes>(low, high, [](int lane) { return 2 * lane; });
        vectors[1] = shuffle<kLanes>(low, high, [](int lane) { return 2 * lane + 1; });
      }
    }
  } else if (lines.count == kLanes && lines.element_step == kBytes && lines.length >= kGroup) {
    for (int64_t i = 0; i < lines.length; i += kGroup) {
      const int64_t first = lesser(i, lines.length - kGroup);
      V columns[kGroupLanes<T>];
      read_columns<T>(from + first * kBytes, lines.line_step, columns);
      STRETTO_UNROLL for (int j = 0; j < kGroupLanes<T>; ++j) vectors[(first + j / kParts) * pitch + j % kParts] =
          columns[j];
    }
  } else {
    for (int64_t i = 0; i < lines.length; ++i, from += lines.element_step, vectors += pitch) {
      STRETTO_UNROLL for (int j = 0; j < kParts; ++j) vectors[j] = V{};
      for (int64_t line = 0; line < lines.count; ++line) {
        STRETTO_UNROLL for (int j = 0; j < kParts; ++j) {
          write(reinterpret_cast<T*>(vectors + j) + line, read<T>(from + line * lines.line_step + j * sizeof(T)));
        }
      }
    }
  }
}

template <typename T, int kParts>
void write_lines(const Lines lines, const Lanes<T>* vectors, int64_t pitch = kParts) {
  using V = Lanes<T>;
  constexpr int kLanes = kLaneCount<T>;
  constexpr int64_t kBytes = kParts * sizeof(T);
  constexpr int64_t kGroup = kGroupLanes<T> / kParts;
  std::byte* to = lines.data;
  if (lines.count == kLanes && lines.line_step == kBytes) {
    for (int64_t i = 0; i < lines.length; ++i, to += lines.element_step, vectors += pitch) {
      if constexpr (kParts == 1) {
        write(to, vectors[0]);
      } else {
        const V re = vectors[0];
        const V im = vectors[1];
        write(to, shuffle<kLanes>(re, im, [](int lane) { return lane / 2 + lane % 2 * kLanes; }));
        write(to + kVectorBytes,
              shuffle<kLanes>(re, im, [](int lane) { return (kLanes + lane) / 2 + lane % 2 * kLanes; }));
      }
    }
  } else if (lines.count == kLanes && lines.element_step == kBytes && lines.length >= kGroup) {
    for (int64_t i = 0; i < lines.length; i += kGroup) {
      const int64_t first = lesser(i, lines.length - kGroup);
      V columns[kGroupLanes<T>];
      STRETTO_UNROLL for (int j = 0; j < kGroupLanes<T>; ++j) columns[j] =
          vectors[(first + j / kParts) * pitch + j % kParts];
      write_columns<T>(to + first * kBytes, lines.line_step, columns);
    }
  } else {
    for (int64_t i = 0; i < lines.length; ++i, to += lines.element_step, vectors += pitch) {
      for (int64_t line = 0; line < lines.count; ++line) {
        STRETTO_UNROLL for (int j = 0; j < kParts; ++j) {
          write(to + line * lines.line_step + j * sizeof(T), read<T>(reinterpret_cast<const T*>(vectors + j) + line));
        }
      }
    }
  }
}

}  // namespace stretto::cpu::STRETTO_ISA
