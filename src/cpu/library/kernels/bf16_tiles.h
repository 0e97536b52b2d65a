// A bf16 leaf on AMX and on AVX-512 BF16. The instructions are a parameter, so that tests can put a model in their
// place. That parameter must be local to its file.
#pragma once

#include "cpu/library/pair_kernels.h"

namespace stretto::cpu {

// The operand of ldtilecfg: eight tiles of 16 rows by 64 bytes.
struct alignas(64) TileConfiguration {
  uint8_t palette = 1;
  uint8_t start_row = 0;
  uint8_t reserved[14] = {};
  uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};
static_assert(sizeof(TileConfiguration) == 64);

// One tdpbf16ps is one block of the leaf. Tiles 0 to 3 hold sums, 4 and 5 the left, and 6 and 7 the right.
template <typename Amx>
struct AmxTiles {
  // Other code on this thread may have changed the configuration since the last call.
  static void acquire() {
    static constexpr TileConfiguration kConfiguration;
    Amx::ldtilecfg(kConfiguration);
  }

  static void sum_leaf(const uint32_t* left, const uint32_t* right, int64_t blocks, float* sums) {
    constexpr int64_t kHalf = kPairTileLines / 2;
    constexpr int64_t kLeftStride = 4 * kBlockPairs;
    constexpr int64_t kStride = 4 * kPairTileLines;
    Amx::template tilezero<0>();
    Amx::template tilezero<1>();
    Amx::template tilezero<2>();
    Amx::template tilezero<3>();
    for (; blocks > 0; --blocks, left += kPairBlockWords, right += kPairBlockWords) {
      // The right passes through once for each strip of the left, which should stay in the L1 cache.
      Amx::template tileloadd<4>(left, kLeftStride);
      Amx::template tileloaddt1<6>(right, kStride);
      Amx::template tdpbf16ps<0, 4, 6>();
      Amx::template tileloaddt1<7>(right + kHalf, kStride);
      Amx::template tdpbf16ps<1, 4, 7>();
      Amx::template tileloadd<5>(left + kHalf * kBlockPairs, kLeftStride);
      Amx::template tdpbf16ps<2, 5, 6>();
      Amx::template tdpbf16ps<3, 5, 7>();
    }
    Amx::template tilestored<0>(sums, kStride);
    Amx::template tilestored<1>(sums + kHalf, kStride);
    Amx::template tilestored<2>(sums + kHalf * kPairTileLines, kStride);
    Amx::template tilestored<3>(sums + kHalf * kPairTileLines + kHalf, kStride);
  }

  static constexpr PairTiles kTiles = {Pairing::kNeighbours, 256, acquire, Amx::tilerelease, sum_leaf};
};

// One vdpbf16ps takes two terms of one chain. Pairs of the even chain and of the odd one alternate.
template <typename Avx512>
struct Avx512Tiles {
  using Floats = float __attribute__((vector_size(64)));
  using Pairs = uint32_t __attribute__((vector_size(64)));
  static constexpr int64_t kLanes = 16;
  static constexpr int64_t kRows = 4;
  static constexpr int64_t kVectors = kPairTileLines / kLanes;

  [[gnu::always_inline]] static void add_pair(const uint32_t* left, const uint32_t* right,
                                              Floats (&chains)[kRows * kVectors]) {
    _Pragma("GCC unroll 8") for (int64_t i = 0; i < kRows * kVectors; ++i) {
      Pairs columns;
      __builtin_memcpy(&columns, right + i % kVectors * kLanes, sizeof(columns));
      Avx512::vdpbf16ps(chains[i], Pairs{} + left[i / kVectors * kBlockPairs], columns);
    }
  }

  static void sum_rows(const uint32_t* left, const uint32_t* right, int64_t blocks, float* sums) {
    Floats totals[kRows * kVectors] = {};
    for (; blocks > 0; --blocks, left += kPairBlockWords, right += kPairBlockWords) {
      Floats even[kRows * kVectors] = {};
      Floats odd[kRows * kVectors] = {};
      for (int64_t pair = 0; pair < kBlockPairs; pair += 2) {
        add_pair(left + pair, right + pair * kPairTileLines, even);
        add_pair(left + pair + 1, right + (pair + 1) * kPairTileLines, odd);
      }
      _Pragma("GCC unroll 8") for (int64_t i = 0; i < kRows * kVectors; ++i) totals[i] += even[i] + odd[i];
    }
    _Pragma("GCC unroll 8") for (int64_t i = 0; i < kRows * kVectors; ++i) {
      __builtin_memcpy(sums + i * kLanes, &totals[i], sizeof(Floats));
    }
  }

  static void sum_leaf(const uint32_t* left, const uint32_t* right, int64_t blocks, float* sums) {
    for (int64_t row = 0; row < kPairTileLines; row += kRows) {
      sum_rows(left + row * kBlockPairs, right, blocks, sums + row * kPairTileLines);
    }
  }

  static void keep_no_state() {}

  static constexpr PairTiles kTiles = {Pairing::kSameChain, 56, keep_no_state, keep_no_state, sum_leaf};
};

}  // namespace stretto::cpu
