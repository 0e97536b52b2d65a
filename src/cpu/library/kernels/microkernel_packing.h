// Copies part of an operand to the layout and type that tiles read fastest.
#pragma once

#include "cpu/library/kernels/microkernel_vectors.h"

namespace stretto::cpu::STRETTO_ISA {

template <typename A, int kCount>
STRETTO_INLINE bool are_adjacent(const int64_t* offsets) {
  int64_t gaps = 0;
  STRETTO_UNROLL for (int i = 1; i < kCount; ++i) {
    gaps |= offsets[i] - offsets[0] - i * static_cast<int64_t>(sizeof(typename A::Stored));
  }
  return gaps == 0;
}

// For a vector whose lanes are apart: transposes where the outer elements are adjacent, and gathers elsewhere.
template <typename A>
void pack_scattered(const PackWork& work, int64_t vector) {
  int64_t lanes[A::kLanes];
  STRETTO_UNROLL for (int lane = 0; lane < A::kLanes; ++lane) {
    lanes[lane] = work.inner[lesser(vector * A::kLanes + lane, work.inner_count - 1)];
  }
  const std::byte* source = work.source;
  const int64_t* end = work.outer + work.outer_count;
  const int64_t* place = work.target_outer;
  std::byte* target = work.target + work.target_vectors[vector];
  for (const int64_t* outer = work.outer; outer < end;) {
    if (end - outer >= A::kGroup && are_adjacent<A, A::kGroup>(outer)) {
      typename A::Vector vectors[A::kGroup];
      A::load_transposed(source + *outer, lanes, vectors);
      STRETTO_UNROLL for (int g = 0; g < A::kGroup; ++g) write(target + *place++, vectors[g]);
      outer += A::kGroup;
    } else {
      write(target + *place++, A::gather(source + *outer++, lanes));
    }
  }
}

struct VectorMove {
  int64_t from, to;
};

// Copies `kOuter` rows side by side, each in the order it has in memory.
template <typename A, int kOuter>
STRETTO_INLINE void pack_adjacent(const PackWork& work, int64_t outer, const VectorMove* moves, int64_t count) {
  const std::byte* sources[kOuter];
  std::byte* targets[kOuter];
  STRETTO_UNROLL for (int i = 0; i < kOuter; ++i) {
    sources[i] = work.source + work.outer[outer + i];
    targets[i] = work.target + work.target_outer[outer + i];
  }
  for (int64_t index = 0; index < count; ++index) {
    const VectorMove move = moves[index];
    STRETTO_UNROLL for (int i = 0; i < kOuter; ++i) write(targets[i] + move.to, A::load(sources[i] + move.from));
  }
}

template <typename A>
void pack(const PackWork& work) {
  VectorMove moves[kMostPackedVectors];
  int64_t count = 0;
  for (int64_t vector = 0; vector * A::kLanes < work.inner_count; ++vector) {
    const int64_t* lanes = work.inner + vector * A::kLanes;
    if ((vector + 1) * A::kLanes <= work.inner_count && are_adjacent<A, A::kLanes>(lanes)) {
      moves[count++] = {lanes[0], work.target_vectors[vector]};
    } else {
      pack_scattered<A>(work, vector);
    }
  }
  if (count == 0) return;
  constexpr int kTogether = 4;
  int64_t outer = 0;
  for (; outer + kTogether <= work.outer_count; outer += kTogether)
    pack_adjacent<A, kTogether>(work, outer, moves, count);
  for (; outer < work.outer_count; ++outer) pack_adjacent<A, 1>(work, outer, moves, count);
}

}  // namespace stretto::cpu::STRETTO_ISA
