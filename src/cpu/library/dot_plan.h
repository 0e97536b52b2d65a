// All that a tiled contraction can work out before it runs: its tables of offsets, its tiles and its scratch.
#pragma once

#include "cpu/library/batch.h"
#include "cpu/library/dot_choice.h"
#include "cpu/library/dot_offsets.h"

namespace stretto::cpu {

// Offsets, and where in a worker's scratch their windows go.
struct Walk {
  Offsets offsets;
  int64_t buffer = 0;

  Offsets::Window window(int64_t first, int64_t count, std::byte* scratch) const {
    return offsets.window(first, count, scratch + buffer);
  }
};

struct ArrayWalks {
  int64_t start = 0;
  Offsets batches;
  Walk rows, vectors, terms;
  std::array<int64_t, kMostLanes> lanes = {};
};

// Vectors in a worker's scratch, by two indices.
struct VectorBuffer {
  int64_t start = 0;
  int64_t outer_bytes = 0;
  Dims outer, vectors;
};

struct BlockIndex {
  int64_t batch = 0, down = 0, across = 0;
};

class DotPlan {
 public:
  DotPlan(const Contraction& contraction, const DotChoice& choice, const Machine& machine);

  int64_t rows_in(const BlockIndex& block) const {
    return std::min(tiling.block_rows, rows - block.down * tiling.block_rows);
  }
  int64_t vectors_in(const BlockIndex& block) const {
    return std::min(tiling.block_vectors, vectors - block.across * tiling.block_vectors);
  }
  const Cover& cover_of(const BlockIndex& block, bool is_last_strip) const {
    return covers_[block.across + 1 == vector_blocks][block.down + 1 == row_blocks][is_last_strip];
  }

  const Microkernels& kernels;
  const DotTiling tiling;
  const Arrangement arrangement;
  const Dims leaf_bounds;
  const bool stores_directly;  // or else through `sums`
  const int64_t vector_bytes, rows, vectors, row_blocks, vector_blocks, blocks;
  // In a subtree. A step is the leaves that a tile sums at once.
  const int64_t steps;
  // A block's rows are taken a strip at a time, which bounds the tables of rows and the packed left.
  const int64_t strip_rows;

  ScratchLayout own;  // each worker's
  ArrayWalks left, right, result;
  VectorBuffer packed_left;   // rows of adjacent terms
  VectorBuffer packed_right;  // panels one tile wide
  Dims packed_left_terms;
  int64_t right_columns = 0;  // in scratch: the offset of each lane of the block
  // Finished subtrees wait on a stack of these, the largest at the bottom, until their neighbours are done.
  VectorBuffer sums;
  int64_t level_bytes = 0;
  int64_t right_ahead_per_term = 0;  // what the first term of a step adds to `right_ahead`
  Prefetching prefetching = {};

 private:
  ArrayWalks walks_of(int64_t Axis::* array, int64_t start, int64_t element_bytes);
  void plan_covers();
  void plan_packing();
  void plan_sums();
  void plan_prefetching(const Machine& machine);

  int64_t step_terms_ = 1;
  Cover covers_[2][2][2];
};

}  // namespace stretto::cpu
