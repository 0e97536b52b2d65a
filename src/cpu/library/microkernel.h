// The innermost loops of dots and convolutions. They reach their operands through tables of byte offsets, so that one
// kernel serves every layout, packed or not. A result is rows of vectors; each of its lanes is one sum over the terms.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/library/machine.h"
#include "ir/element_type.h"

namespace stretto::cpu {

constexpr int64_t kLineBytes = 64;
constexpr int kMostTileRows = 8;
constexpr int kMostTileVectors = 8;
constexpr int kMostTileLeaves = 4;
constexpr int kMostLanes = 16;
constexpr int kMostPackedVectors = 256;

// How a tile reads its operands.
enum class TileForm : uint8_t {
  kOuter,               // an element of the left for each row, times vectors of the right
  kWidened,             // as kOuter, for narrow operands that packing has brought to the result's type
  kSweep,               // as kOuter, but a few terms at a time across all vectors, to read a wide right in order
  kTransposed,          // as kOuter, where the right's terms are adjacent in memory instead of its lanes
  kLanewise,            // vectors of the left times vectors of the right
  kLanewiseTransposed,  // as kLanewise, where the terms of both are adjacent
  kScalar,              // as kLanewise, with vectors of one lane
};
constexpr int kTileForms = 7;

constexpr bool is_lanewise(TileForm form) { return form >= TileForm::kLanewise; }
constexpr bool is_transposed(TileForm form) {
  return form == TileForm::kTransposed || form == TileForm::kLanewiseTransposed;
}

// An element lies at data + rows[row] + vectors[vector] + terms[term] + lanes[lane]. Only lanewise forms read the
// left's vectors and the right's rows, and only transposed ones read lanes, which are otherwise adjacent.
struct TileOperand {
  const std::byte* data;
  const int64_t* rows;
  const int64_t* vectors;
  const int64_t* terms;
  const int64_t* lanes;
};

struct TileResult {
  std::byte* data;
  const int64_t* rows;
  const int64_t* vectors;
};

// What to fetch early. Zero means nothing.
struct Prefetching {
  bool sums;                                // a tile's earlier sums and its place in the result
  int64_t left_bytes, left_bytes_per_tile;  // of each row of the tiles below
  int64_t right_ahead;                      // from a transposed tile's first term to its share of the next tile
  int64_t sweep_term_bytes;                 // between the terms of a sweep's right
};

// Sums a subtree of one, two or four leaves, adds the sums of earlier subtrees, and stores that.
struct TileWork {
  TileOperand left, right;
  TileResult result;
  int64_t bounds[kMostTileLeaves + 1];  // of the leaves, in the tables of terms
  // The first sum to add. Each further one lies `earlier_bytes` below the last. A row's vectors are adjacent.
  const std::byte* earlier;
  int64_t earlier_count, earlier_bytes, earlier_row_bytes;
  Prefetching prefetching;
};

// A whole number of tiles.
struct TileRange {
  int64_t first_row, end_row, first_vector, end_vector;
};

// Copies source + outer[o] + inner[i], in the result's type, to lane i % lanes of the vector at
// target + target_outer[o] + target_vectors[i / lanes]. Lanes past the last repeat it.
struct PackWork {
  const std::byte* source;
  const int64_t* outer;
  const int64_t* inner;
  int64_t outer_count, inner_count;  // the latter fills at most kMostPackedVectors
  std::byte* target;
  const int64_t* target_outer;
  const int64_t* target_vectors;
};

using TileKernel = void (*)(const TileWork&, const TileRange&);

// For one type and instruction set.
struct Microkernels {
  int operand_bytes, result_bytes, vector_bytes;
  int panel_vectors;  // the width of the largest tile
  bool is_bf16;
  // By form, log2 of the leaves, rows - 1 and vectors - 1. Where a tile exists, so do all smaller ones, except that
  // kSweep has one width for each number of rows, and leaves the rest to kOuter.
  TileKernel tiles[kTileForms][3][kMostTileRows][kMostTileVectors];
  void (*pack)(const PackWork&);
  // Adds `other` to `sums`, going on to the end of the last vector.
  void (*add)(std::byte* sums, const std::byte* other, int64_t bytes);
};

// By the operands' type: f32, f64, bf16 (to f32), s8 (to s32), and integers of 32 and 64 bits. Null for others.
template <Isa>
const Microkernels* microkernels(ElementType type);

}  // namespace stretto::cpu
