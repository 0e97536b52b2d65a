#include "cpu/library/kernels/copy_tile.h"

#include "cpu/library/kernels/lanes.h"

namespace stretto::cpu {
namespace {

using namespace STRETTO_ISA;

template <typename Move>
STRETTO_INLINE void for_each_element(const std::byte* from, std::byte* to, CopyAxis outer, CopyAxis inner, Move move) {
  // Where `from` runs along the outer axis, only a few of its rows are read at a time.
  const int64_t strip = outer.size > 4 && outer.from_step < inner.from_step ? 8 : inner.size;
  for (int64_t first = 0; first < inner.size; first += strip) {
    const int64_t end = lesser(first + strip, inner.size);
    for (int64_t i = 0; i < outer.size; ++i) {
      for (int64_t j = first; j < end; ++j)
        move(from + i * outer.from_step + j * inner.from_step, to + i * outer.to_step + j * inner.to_step);
    }
  }
}

template <typename T>
void copy_elements(const std::byte* from, std::byte* to, CopyAxis outer, CopyAxis inner) {
  const bool is_short = inner.size < 8 && outer.size > inner.size;
  for_each_element(from, to, is_short ? inner : outer, is_short ? outer : inner,
                   [](const std::byte* source, std::byte* target) { write(target, read<T>(source)); });
}

// Moves each element in pieces of type `T`, of which the last may overlap the one before.
template <typename T>
void copy_runs(const std::byte* from, std::byte* to, int64_t bytes, CopyAxis outer, CopyAxis inner) {
  const int64_t last = bytes - sizeof(T);
  for_each_element(from, to, outer, inner, [last](const std::byte* source, std::byte* target) {
    for (int64_t i = 0; i < last; i += sizeof(T)) {
      write(target + i, read<T>(source + i));
      asm volatile("");  // or the loop becomes a call to memcpy
    }
    write(target + last, read<T>(source + last));
  });
}

// Tiles at the far edges overlap their neighbours. A strip fills whole cache lines of `to`.
template <typename T>
void transpose(const std::byte* from, std::byte* to, CopyAxis outer, CopyAxis inner) {
  constexpr int64_t kStrip = 64 / sizeof(T);
  for (int64_t strip = 0; strip < inner.size; strip += kStrip) {
    const int64_t strip_end = lesser(strip + kStrip, inner.size);
    for (int64_t i = 0; i < outer.size; i += kGroupLanes<T>) {
      const int64_t column = lesser(i, outer.size - kGroupLanes<T>);
      STRETTO_UNROLL for (int k = 0; k < kGroupLanes<T>; ++k) {
        __builtin_prefetch(to + (column + k) * outer.to_step + (strip + 2 * kStrip - 1) * sizeof(T), 1);
      }
      for (int64_t j = strip; j < strip_end; j += kLaneCount<T>) {
        const int64_t row = lesser(j, inner.size - kLaneCount<T>);
        Lanes<T> columns[kGroupLanes<T>];
        read_columns<T>(from + row * inner.from_step + column * sizeof(T), inner.from_step, columns);
        std::byte* target = to + column * outer.to_step + row * sizeof(T);
        STRETTO_UNROLL for (int k = 0; k < kGroupLanes<T>; ++k) write(target + k * outer.to_step, columns[k]);
      }
    }
  }
}

// For a `to` whose rows are shorter than a vector.
template <typename T>
void transpose_to_short_rows(const std::byte* from, std::byte* to, CopyAxis outer, CopyAxis inner) {
  for (int64_t i = 0; i < outer.size; i += kLaneCount<T>) {
    const int64_t row = lesser(i, outer.size - kLaneCount<T>);
    for (int64_t j = 0; j < inner.size; j += kGroupLanes<T>) {
      const int64_t column = lesser(j, inner.size - kGroupLanes<T>);
      const std::byte* source = from + column * inner.from_step + row * sizeof(T);
      Lanes<T> columns[kGroupLanes<T>];
      STRETTO_UNROLL for (int k = 0; k < kGroupLanes<T>; ++k) columns[k] = read<Lanes<T>>(source + k * inner.from_step);
      write_columns<T>(to + row * outer.to_step + column * sizeof(T), outer.to_step, columns);
    }
  }
}

template <typename T>
void copy_scalars(const std::byte* from, std::byte* to, CopyAxis outer, CopyAxis inner) {
  if (outer.from_step == sizeof(T) && inner.to_step == sizeof(T)) {
    if (outer.size >= kGroupLanes<T> && inner.size >= kLaneCount<T>) return transpose<T>(from, to, outer, inner);
    if (inner.size >= kGroupLanes<T> && outer.size >= kLaneCount<T>) {
      return transpose_to_short_rows<T>(from, to, outer, inner);
    }
  }
  copy_elements<T>(from, to, outer, inner);
}

}  // namespace

template <>
void copy_tile<kIsa>(const void* from, void* to, int64_t element_bytes, CopyAxis outer, CopyAxis inner) {
  const auto* source = static_cast<const std::byte*>(from);
  auto* target = static_cast<std::byte*>(to);
  if (inner.from_step == element_bytes && inner.to_step == element_bytes) {
    element_bytes *= inner.size;
    inner = outer;
    outer = {};
  }
  if (element_bytes == 1) return copy_scalars<uint8_t>(source, target, outer, inner);
  if (element_bytes == 2) return copy_scalars<uint16_t>(source, target, outer, inner);
  if (element_bytes == 4) return copy_scalars<uint32_t>(source, target, outer, inner);
  if (element_bytes == 8) return copy_scalars<uint64_t>(source, target, outer, inner);
  if (element_bytes == 16) return copy_elements<Lanes<uint8_t, 16>>(source, target, outer, inner);
  if (element_bytes < 4) return copy_runs<uint16_t>(source, target, element_bytes, outer, inner);
  if (element_bytes < 8) return copy_runs<uint32_t>(source, target, element_bytes, outer, inner);
  if (element_bytes < 16) return copy_runs<uint64_t>(source, target, element_bytes, outer, inner);
  if (element_bytes < kVectorBytes) return copy_runs<Lanes<uint8_t, 16>>(source, target, element_bytes, outer, inner);
  copy_runs<Lanes<uint8_t>>(source, target, element_bytes, outer, inner);
}

}  // namespace stretto::cpu
