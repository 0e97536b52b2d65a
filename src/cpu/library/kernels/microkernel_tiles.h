// Tiles of sums that stay in registers through a leaf. microkernel.h says what each form reads.
#pragma once

#include "cpu/library/kernels/microkernel_vectors.h"
#include "numerics/sum_order.h"

namespace stretto::cpu::STRETTO_ISA {

// Has `sum` computed by this point. Compilers otherwise start later loads early, and spill sums to make room.
template <typename Vector>
STRETTO_INLINE void settle(Vector& sum) {
#if defined(__aarch64__)
  if constexpr (sizeof(Vector) == kVectorBytes) asm volatile("" : "+w"(sum));
#else
  if constexpr (sizeof(Vector) == kVectorBytes) asm volatile("" : "+v"(sum));
#endif
}

template <typename A, int kRows, int kVectors>
struct Sums {
  using Vector = typename A::Vector;
  Vector at[kRows][kVectors];

  STRETTO_INLINE static Sums all(typename A::Sum value) {
    Sums sums;
    STRETTO_UNROLL for (int i = 0; i < kRows; ++i) {
      STRETTO_UNROLL for (int j = 0; j < kVectors; ++j) sums.at[i][j] = A::splat(value);
    }
    return sums;
  }

  // An empty leaf must not change the sum before it, so it is -0.
  STRETTO_INLINE static Sums start_of_leaf(const TileWork& work, int leaf) {
    const bool is_filler = work.bounds[leaf] == work.bounds[leaf + 1] && (leaf > 0 || work.earlier_count > 0);
    return all(is_filler ? -typename A::Sum{} : typename A::Sum{});
  }

  STRETTO_INLINE void add(const Sums& other) {
    STRETTO_UNROLL for (int i = 0; i < kRows; ++i) {
      STRETTO_UNROLL for (int j = 0; j < kVectors; ++j) at[i][j] += other.at[i][j];
    }
  }

  STRETTO_INLINE void add_to_row(int row, Vector factor, const Vector (&factors)[kVectors]) {
    STRETTO_UNROLL for (int j = 0; j < kVectors; ++j) {
      Vector sum = A::fma(factor, factors[j], at[row][j]);
      if constexpr (kRows > 1) settle(sum);
      at[row][j] = sum;
    }
  }

  STRETTO_INLINE void copy_to(Sums& other) const {
    STRETTO_UNROLL for (int i = 0; i < kRows; ++i) {
      STRETTO_UNROLL for (int j = 0; j < kVectors; ++j) other.at[i][j] = at[i][j];
    }
  }

  // Fetches what `finish` will touch.
  STRETTO_INLINE static void prefetch(const TileWork& work, int64_t row, int64_t vector) {
    constexpr int kStep = kLineBytes / sizeof(Vector);
    for (int64_t level = 0; level < work.earlier_count; ++level) {
      const std::byte* earlier = earlier_at(work, level, row, vector);
      STRETTO_UNROLL for (int i = 0; i < kRows; ++i, earlier += work.earlier_row_bytes) {
        STRETTO_UNROLL for (int j = 0; j < kVectors; j += kStep) __builtin_prefetch(earlier + j * sizeof(Vector));
      }
    }
    STRETTO_UNROLL for (int i = 0; i < kRows; ++i) {
      const std::byte* target = work.result.data + work.result.rows[row + i];
      STRETTO_UNROLL for (int j = kVectors - 1; j >= 0; j -= kStep)
          __builtin_prefetch(target + work.result.vectors[vector + j]);
    }
  }

  STRETTO_INLINE static const std::byte* earlier_at(const TileWork& work, int64_t level, int64_t row, int64_t vector) {
    return work.earlier - level * work.earlier_bytes + row * work.earlier_row_bytes + vector * sizeof(Vector);
  }

  STRETTO_INLINE void finish(const TileWork& work, int64_t row, int64_t vector) {
    for (int64_t level = 0; level < work.earlier_count; ++level) {
      const std::byte* earlier = earlier_at(work, level, row, vector);
      STRETTO_UNROLL for (int i = 0; i < kRows; ++i, earlier += work.earlier_row_bytes) {
        STRETTO_UNROLL for (int j = 0; j < kVectors; ++j) at[i][j] += read<Vector>(earlier + j * sizeof(Vector));
      }
    }
    const TileResult result = work.result;
    int64_t columns[kVectors];
    STRETTO_UNROLL for (int j = 0; j < kVectors; ++j) columns[j] = result.vectors[vector + j];
    STRETTO_UNROLL for (int i = 0; i < kRows; ++i) {
      std::byte* target = result.data + result.rows[row + i];
      STRETTO_UNROLL for (int j = 0; j < kVectors; ++j) write(target + columns[j], at[i][j]);
    }
  }
};

// Keeps the compiler from forming this address anew, with a second addition, at each use.
STRETTO_INLINE const std::byte* pinned(const std::byte* address) {
  asm("" : "+r"(address));
  return address;
}

// Has `sums` in memory at this point, which leaves the registers to another chain.
template <typename TileSums>
STRETTO_INLINE void park(TileSums& sums) {
  asm volatile("" : "+m"(sums));
}

// Where one tile's operands start.
template <typename A, int kRows, int kVectors, bool kLanewise>
struct Tile {
  using Vector = typename A::Vector;
  using TileSums = Sums<A, kRows, kVectors>;
  static constexpr int kLefts = kLanewise ? kVectors : kRows;
  // With 16 registers, both chains of a bf16 block fit for half of such a tile, which spares storing one of them.
  static constexpr bool kWorksInHalves =
      A::kBf16 && std::is_same_v<A, typename A::Widened> && sizeof(Vector) == 32 && kVectors == 2 && kRows >= 5;

  const std::byte* left[kLefts];
  const std::byte* right[kVectors];
  const int64_t* left_terms;
  const int64_t* right_terms;

  STRETTO_INLINE Tile(const TileWork& work, int64_t row, int64_t vector)
      : left_terms(work.left.terms), right_terms(work.right.terms) {
    STRETTO_UNROLL for (int i = 0; i < kLefts; ++i) {
      left[i] = pinned(work.left.data +
                       (kLanewise ? work.left.rows[row] + work.left.vectors[vector + i] : work.left.rows[row + i]));
    }
    STRETTO_UNROLL for (int j = 0; j < kVectors; ++j) {
      right[j] = pinned(work.right.data + (kLanewise ? work.right.rows[row] : 0) + work.right.vectors[vector + j]);
    }
  }

  STRETTO_INLINE void add_term(TileSums& sums, int64_t term) const {
    const int64_t left_offset = left_terms[term];
    const int64_t right_offset = right_terms[term];
    Vector factors[kVectors];
    STRETTO_UNROLL for (int j = 0; j < kVectors; ++j) factors[j] = A::load(right[j] + right_offset);
    STRETTO_UNROLL for (int i = 0; i < kLefts; ++i) {
      if constexpr (kLanewise) {
        sums.at[0][i] = A::fma(A::load(left[i] + left_offset), factors[i], sums.at[0][i]);
      } else {
        sums.add_to_row(i, A::splat(A::load_one(left[i] + left_offset)), factors);
      }
    }
  }

  // For bf16, `begin` starts a block.
  STRETTO_INLINE void add_terms(TileSums& sums, int64_t begin, int64_t end) const {
    if constexpr (kWorksInHalves) {
      const int64_t whole = begin + (end - begin) / kBf16DotBlock * kBf16DotBlock;
      if (whole > begin && right_terms[begin + 1] - right_terms[begin] == kVectors * sizeof(Vector)) {
        add_packed_blocks<0, 3>(sums, begin, whole);
        add_packed_blocks<3, kRows - 3>(sums, begin, whole);
        begin = whole;
      }
    }
    if constexpr (A::kBf16) {
      for (; begin < end; begin += kBf16DotBlock) add_block(sums, begin, lesser(begin + kBf16DotBlock, end));
    } else {
      _Pragma("GCC unroll 2") for (int64_t term = begin; term < end; ++term) add_term(sums, term);
    }
  }

  // Whole blocks for `kCount` rows. Both operands are packed, and the right's panel is as wide as the tile.
  template <int kFirst, int kCount>
  STRETTO_INLINE void add_packed_blocks(TileSums& sums, int64_t begin, int64_t end) const {
    using Half = Sums<A, kCount, kVectors>;
    for (; begin < end; begin += kBf16DotBlock) {
      const std::byte* panel = pinned(right[0] + right_terms[begin]);
      const std::byte* rows[kCount];
      STRETTO_UNROLL for (int i = 0; i < kCount; ++i) rows[i] = pinned(left[kFirst + i] + left_terms[begin]);
      Half chains[2] = {Half::all(0), Half::all(0)};
      STRETTO_UNROLL for (int term = 0; term < kBf16DotBlock; ++term) {
        Vector factors[kVectors];
        STRETTO_UNROLL for (int j = 0; j < kVectors; ++j) {
          factors[j] = A::load(panel + (term * kVectors + j) * sizeof(Vector));
        }
        STRETTO_UNROLL for (int i = 0; i < kCount; ++i) {
          chains[term % 2].add_to_row(i, A::splat(A::load_one(rows[i] + term * sizeof(typename A::Sum))), factors);
        }
      }
      chains[0].add(chains[1]);
      park(sums);
      STRETTO_UNROLL for (int i = 0; i < kCount; ++i) {
        STRETTO_UNROLL for (int j = 0; j < kVectors; ++j) sums.at[kFirst + i][j] += chains[0].at[i][j];
      }
      park(sums);
    }
  }

  STRETTO_INLINE TileSums every_other_term(int64_t begin, int64_t end) const {
    TileSums chain = TileSums::all(0);
    constexpr int kTogether = kRows * kVectors >= 12 ? 4 : 1;
    for (; begin + 2 * (kTogether - 1) < end; begin += 2 * kTogether) {
      STRETTO_UNROLL for (int i = 0; i < kTogether; ++i) add_term(chain, begin + 2 * i);
    }
    for (; begin < end; begin += 2) add_term(chain, begin);
    return chain;
  }

  STRETTO_INLINE void add_block(TileSums& sums, int64_t begin, int64_t end) const {
    if constexpr (kRows * kVectors <= 4) {
      TileSums even = TileSums::all(0);
      TileSums odd = TileSums::all(0);
      for (; begin + 1 < end; begin += 2) {
        add_term(even, begin);
        add_term(odd, begin + 1);
      }
      if (begin < end) add_term(even, begin);
      even.add(odd);
      sums.add(even);
    } else {
      TileSums even;
      every_other_term(begin, end).copy_to(even);
      park(even);
      TileSums odd = every_other_term(begin + 1, end);
      park(even);
      odd.add(even);
      odd.add(sums);
      odd.copy_to(sums);
      park(sums);
    }
  }

  // Several leaves in step are independent chains, which hide each other's latency in a small tile.
  template <int kLeaves>
  STRETTO_INLINE TileSums sum_leaves(const TileWork& work) const {
    TileSums sums[kLeaves];
    int64_t shared = kLeaves > 1 ? kLeafTerms : 0;
    STRETTO_UNROLL for (int leaf = 0; leaf < kLeaves; ++leaf) {
      sums[leaf] = TileSums::start_of_leaf(work, leaf);
      if constexpr (kLeaves > 1) shared = lesser(shared, work.bounds[leaf + 1] - work.bounds[leaf]);
    }
    for (int64_t term = 0; term < shared; ++term) {
      STRETTO_UNROLL for (int leaf = 0; leaf < kLeaves; ++leaf) add_term(sums[leaf], work.bounds[leaf] + term);
    }
    STRETTO_UNROLL for (int leaf = 0; leaf < kLeaves; ++leaf) {
      add_terms(sums[leaf], work.bounds[leaf] + shared, work.bounds[leaf + 1]);
    }
    STRETTO_UNROLL for (int step = 1; step < kLeaves; step *= 2) {
      STRETTO_UNROLL for (int leaf = 0; leaf < kLeaves; leaf += 2 * step) sums[leaf].add(sums[leaf + step]);
    }
    return sums[0];
  }
};

// Fetches one tile's share of the rows that come next, and returns how far that got.
inline int64_t prefetch_left(const TileWork& work, int64_t row, int rows, int64_t fetched) {
  const int64_t end = lesser(fetched + work.prefetching.left_bytes_per_tile, work.prefetching.left_bytes);
  for (int i = 0; i < rows; ++i) {
    const std::byte* left = work.left.data + work.left.rows[row + i] + work.left.terms[0];
    for (int64_t at = fetched; at < end; at += kLineBytes) __builtin_prefetch(left + at, 0, 2);
  }
  return end;
}

template <typename A, int kRows, int kVectors, int kLeaves, bool kLanewise>
void multiply_tiles(const TileWork& work, const TileRange& range) {
  for (int64_t row = range.first_row; row < range.end_row; row += kRows) {
    int64_t fetched = row + 2 * kRows <= range.end_row ? 0 : work.prefetching.left_bytes;
    for (int64_t vector = range.first_vector; vector < range.end_vector; vector += kVectors) {
      if constexpr (kRows > 1) {
        if (work.prefetching.sums) Sums<A, kRows, kVectors>::prefetch(work, row, vector);
        if (fetched < work.prefetching.left_bytes) fetched = prefetch_left(work, row + kRows, kRows, fetched);
      }
      const Tile<A, kRows, kVectors, kLanewise> tile(work, row, vector);
      tile.template sum_leaves<kLeaves>(work).finish(work, row, vector);
    }
  }
}

// Tile `index` of `tiles` fetches its share of the terms that start at `next`. If the tiles span whole terms, the
// shares form one run, which memory delivers faster.
template <int64_t kTileBytes, int64_t kTerms>
STRETTO_INLINE void prefetch_sweep(const std::byte* next, int64_t term_bytes, int64_t index, int64_t tiles) {
  const bool is_one_run = term_bytes < (tiles + 1) * kTileBytes;
  next += index * (is_one_run ? kTerms * kTileBytes : kTileBytes);
  STRETTO_UNROLL for (int term = 0; term < kTerms; ++term, next += is_one_run ? kTileBytes : term_bytes) {
    STRETTO_UNROLL for (int64_t at = 0; at < kTileBytes; at += kLineBytes) __builtin_prefetch(next + at, 0, 2);
  }
}

template <typename A, int kRows, int kVectors>
void sweep_tiles(const TileWork& work, const TileRange& range) {
  using TileSums = Sums<A, kRows, kVectors>;
  constexpr int64_t kTiles = (16 << 10) / sizeof(TileSums);
  constexpr int64_t kTerms = A::kBf16 ? kBf16DotBlock : 8;
  constexpr int64_t kTileBytes = kVectors * A::kLanes * sizeof(typename A::Stored);
  const int64_t term_bytes = work.prefetching.sweep_term_bytes;
  TileSums running[kTiles];
  for (int64_t row = range.first_row; row < range.end_row; row += kRows) {
    for (int64_t first = range.first_vector; first < range.end_vector; first += kTiles * kVectors) {
      const int64_t tiles = lesser(kTiles, (range.end_vector - first) / kVectors);
      for (int64_t i = 0; i < tiles; ++i) running[i] = TileSums::start_of_leaf(work, 0);
      for (int64_t term = work.bounds[0]; term < work.bounds[1]; term += kTerms) {
        const std::byte* right = work.right.data + work.right.vectors[first] + work.right.terms[term];
        for (int64_t i = 0; i < tiles; ++i) {
          if (term_bytes != 0) prefetch_sweep<kTileBytes, kTerms>(right + kTerms * term_bytes, term_bytes, i, tiles);
          const Tile<A, kRows, kVectors, false> tile(work, row, first + i * kVectors);
          TileSums sums = running[i];
          tile.add_terms(sums, term, lesser(term + kTerms, work.bounds[1]));
          running[i] = sums;
        }
      }
      for (int64_t i = 0; i < tiles; ++i) running[i].finish(work, row, first + i * kVectors);
    }
  }
}

// One row, whose operands are transposed in registers.
template <typename A, int kVectors, bool kLanewise>
struct TransposedTile : Tile<A, 1, kVectors, kLanewise> {
  using Vector = typename A::Vector;
  using Tile<A, 1, kVectors, kLanewise>::Tile;
  static constexpr int64_t kBytes = sizeof(typename A::Stored);

  // Adds `kGroups` groups of terms to each vector in turn.
  template <int kGroups>
  STRETTO_INLINE void add_groups(Vector (&sums)[kVectors], const TileWork& work, int64_t first) const {
    const int64_t right_offset = this->right_terms[first];
    const int64_t left_offset = this->left_terms[first];
    STRETTO_UNROLL for (int j = 0; j < kVectors; ++j) {
      STRETTO_UNROLL for (int term = 0; term < kGroups * A::kGroup; term += A::kGroup) {
        Vector lefts[A::kGroup], rights[A::kGroup];
        A::load_transposed(pinned(this->right[j] + right_offset) + term * kBytes, work.right.lanes, rights);
        const std::byte* left = this->left[kLanewise ? j : 0] + left_offset + term * kBytes;
        if constexpr (kLanewise) A::load_transposed(left, work.left.lanes, lefts);
        STRETTO_UNROLL for (int g = 0; g < A::kGroup; ++g) {
          sums[j] = A::fma(kLanewise ? lefts[g] : A::splat(A::load_one(left + g * kBytes)), rights[g], sums[j]);
        }
      }
    }
  }

  // As many lines as the tile reads at this term, but in one run, which memory delivers faster.
  STRETTO_INLINE void prefetch_next_tile(const TileWork& work, int64_t term) const {
    constexpr int kLines = kVectors * A::kLanes;
    const std::byte* ahead = this->right[0] + work.prefetching.right_ahead + term * kBytes * kLines;
    STRETTO_UNROLL for (int line = 0; line < kLines; ++line) __builtin_prefetch(ahead + line * kLineBytes, 0, 2);
  }

  STRETTO_INLINE void add_single(Vector (&sums)[kVectors], const TileWork& work, int64_t term) const {
    STRETTO_UNROLL for (int j = 0; j < kVectors; ++j) {
      const std::byte* left = this->left[kLanewise ? j : 0] + this->left_terms[term];
      sums[j] = A::fma(kLanewise ? A::gather(left, work.left.lanes) : A::splat(A::load_one(left)),
                       A::gather(this->right[j] + this->right_terms[term], work.right.lanes), sums[j]);
    }
  }
};

template <typename A, int kVectors, bool kLanewise>
void transpose_tiles(const TileWork& work, const TileRange& range) {
  // A whole cache line of each lane is used up at once, since the lanes may all fall in one set of the cache.
  constexpr int kLineGroups = 4;
  constexpr int kLineTerms = kLineGroups * A::kGroup;
  const int64_t end = work.bounds[1];
  for (int64_t row = range.first_row; row < range.end_row; ++row) {
    for (int64_t vector = range.first_vector; vector < range.end_vector; vector += kVectors) {
      const TransposedTile<A, kVectors, kLanewise> tile(work, row, vector);
      auto sums = Sums<A, 1, kVectors>::start_of_leaf(work, 0);
      int64_t term = work.bounds[0];
      for (; term + kLineTerms <= end; term += kLineTerms) {
        if (work.prefetching.right_ahead != 0) tile.prefetch_next_tile(work, term);
        tile.template add_groups<kLineGroups>(sums.at[0], work, term);
      }
      for (; term + A::kGroup <= end; term += A::kGroup) tile.template add_groups<1>(sums.at[0], work, term);
      for (; term < end; ++term) tile.add_single(sums.at[0], work, term);
      sums.finish(work, row, vector);
    }
  }
}

}  // namespace stretto::cpu::STRETTO_ISA
