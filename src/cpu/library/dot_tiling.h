// A dot or convolution as a sum of products over strided axes, and the ways to cut it into tiles.
#pragma once

#include <array>
#include <optional>

#include "base/integers.h"
#include "cpu/library/microkernel.h"

namespace stretto::cpu {

// Strides count elements. They may be zero, negative, or overlap.
struct Axis {
  int64_t size = 1;
  int64_t left = 0, right = 0, result = 0;
};

int64_t elements_of(const std::vector<Axis>& axes);

struct Contraction {
  std::vector<Axis> outputs;  // batch and free alike
  std::vector<Axis> terms;    // summed in row-major order
  Dims leaf_bounds;           // a perfect tree over the terms
  int64_t left_start = 0, right_start = 0, result_start = 0;
};

// The same sums with the fewest axes, and the outputs in the result's order.
Contraction simplified(Contraction contraction);

// None of these settings changes a result.
struct DotTiling {
  TileForm form = TileForm::kOuter;
  bool swap_operands = false;
  int64_t lane_axis = -1;  // the output that a vector's lanes run along; -1 for none
  bool pack_left = false, pack_right = false;
  int tile_rows = 1, tile_vectors = 1;
  int tile_depth = 0;  // log2 of the leaves that a tile sums in step
  // A block is what one thread takes through the terms. Its part of the right, for one leaf, stays in the L2 cache.
  int64_t block_rows = 1, block_vectors = 1;
  int64_t subtrees = 1;  // of the terms, which are summed apart; a power of two
  int64_t tasks = 1;
};

// A contraction's axes as a tiling sees them, after any swap.
struct Arrangement {
  std::vector<Axis> batches, rows, columns, terms;
  // The last of the columns. Its last vector steps back to overlap the one before it, rather than be partial.
  Axis run;
  int64_t lanes = 1;

  int64_t vectors_in_run() const { return ceil_div(run.size, lanes); }
  int64_t vectors() const { return elements_of(columns) * vectors_in_run(); }
  bool has_whole_vectors(int64_t Axis::* array) const { return lanes == 1 || (run.size >= lanes && run.*array == 1); }
  bool has_adjacent_terms(int64_t Axis::* array) const { return terms.size() == 1 && terms[0].*array == 1; }
};

// Reads the tiling's form, swap and lane axis. Nothing if the contraction cannot be seen that way.
std::optional<Arrangement> arrange(const Contraction& contraction, const DotTiling& tiling,
                                   const Microkernels& kernels);

// Equal tiles side by side.
struct Patch {
  TileKernel kernel;
  int rows, vectors;
  TileRange range;
};

// Tiles for a strip of a block: the tiling's own where they fit, and at the edges ones as large as can be.
class Cover {
 public:
  Cover() = default;
  Cover(const DotTiling& tiling, const Microkernels& kernels, int64_t rows, int64_t vectors);

  const Patch* begin() const { return patches_.data(); }
  const Patch* end() const { return patches_.data() + count_; }

 private:
  std::array<Patch, 4> patches_ = {};
  int count_ = 0;
};

TileKernel find_tile(const Microkernels& kernels, TileForm form, int depth, int rows, int vectors);

}  // namespace stretto::cpu
