// The innermost loops of dots on instructions that multiply pairs of 16-bit terms: bf16, or s8 that packing widens.
// A tile is 32 rows by 32 columns, summed over one leaf. Sums of s8 are s32, and are moved about as if they were
// floats.
//
// Both operands are packed as 32-bit pairs of terms, in blocks of 32 terms that count from the leaf's start. A block
// of the left is [32 rows][16 pairs], and one of the right [16 pairs][32 columns]. The last block is filled with -0 on
// the left and +0 on the right, whose product changes no sum, not even a zero's sign.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/library/machine.h"
#include "ir/element_type.h"

namespace stretto::cpu {

constexpr int64_t kPairTileLines = 32;  // rows, and columns
constexpr int64_t kBlockPairs = 16;
constexpr int64_t kPairBlockWords = kPairTileLines * kBlockPairs;
constexpr int64_t kPairTileSums = kPairTileLines * kPairTileLines;

// Which of four terms make two pairs, low half first.
enum class Pairing : uint8_t {
  kNeighbours,  // (0, 1) and (2, 3), for an instruction that keeps a chain for each half
  kSameChain,   // (2, 0) and (3, 1), for one that chains the high half and then the low
};

struct PairTiles {
  Pairing pairing;
  double products_per_cycle;  // a cautious guess, for planning
  // A thread calls these before and after its tiles.
  void (*acquire)();
  void (*release)();
  // Writes [32][32] sums.
  void (*sum_leaf)(const uint32_t* left, const uint32_t* right, int64_t blocks, float* sums);
  ElementType operand_type = ElementType::kBF16;
};

// Up to 32 rows or columns of one leaf. An element lies at data + lines[line] + terms[term].
struct PairLines {
  const std::byte* data;
  const int64_t* lines;
  const int64_t* terms;
  int64_t line_count, term_count;
};

// Up to 32 by 32 results. One lies at data + rows[row] + columns[column].
struct PairResults {
  std::byte* data;
  const int64_t* rows;
  const int64_t* columns;
  int64_t row_count, column_count;
};

// What comes before and after the tiles, in ordinary vector instructions.
struct PairMoves {
  void (*pack_left)(const PairLines&, Pairing, uint32_t* packed);
  void (*pack_right)(const PairLines&, Pairing, uint32_t* packed);
  void (*add_tiles)(const float* first, const float* second, float* sums);
  void (*store_tile)(const float* sums, const PairResults&);
};

template <Isa>
PairMoves pair_moves(ElementType operand_type);

#if defined(__x86_64__)
// Only for a CPU that has the unit.
const PairTiles& hardware_tiles(Bf16Unit unit);

template <Isa>
const PairTiles& int8_tiles(bool has_vnni);
#endif

}  // namespace stretto::cpu
