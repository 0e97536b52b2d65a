// How a matrix product is shared among blocks and threads. No choice here changes a bit.
#pragma once

#include "cuda/codegen/kernel.h"
#include "cuda/codegen/matrix_product.h"

namespace stretto::cuda {

// The bytes of terms that one matrix instruction takes from each line.
constexpr int64_t kSliceBytes = 32;
// Of all the banks of shared memory together.
constexpr int64_t kBankBytes = 128;

struct Tiling {
  // Of a block. With none, each thread takes one result, and reads its terms from global memory.
  std::array<int64_t, 2> lines = {};
  std::array<int64_t, 2> patch = {};  // the lines of a warp on tensor cores, and otherwise of a thread
  int64_t step = 0;                   // the terms of one stage of shared memory
  int64_t stages = 0;
  int64_t parts = 1;  // subtrees of the sum, which different blocks or threads take

  bool is_direct() const { return lines[0] == 0; }
  int64_t tiles(const MatrixProduct& product, int side) const { return ceil_div(product.lines[side], lines[side]); }
  int64_t blocks(const MatrixProduct& product) const {
    return parts * product.batches * tiles(product, 0) * tiles(product, 1);
  }
  int64_t threads(const MatrixProduct& product) const {
    return lines[0] / patch[0] * (lines[1] / patch[1]) * (product.is_for_tensor_cores ? kWarpThreads : 1);
  }
};

// One step of one operand in shared memory, and how a block's threads fill it.
struct Panel {
  Panel(const MatrixProduct& product, const Tiling& tiling, int side);

  int64_t element_bytes = 0;
  bool has_adjacent_terms = false;
  int64_t pitch = 0, bytes = 0;
  // If not 0, pieces of this many bytes change places within each row, so that a column is spread over all the banks.
  int64_t swizzled_bytes = 0;

  // Neighbouring threads fetch neighbouring runs of elements: of terms, or else of lines.
  bool fetches_terms = false;
  int64_t run = 1;
  int64_t threads_along = 1, threads_across = 1;  // any others are idle
  // Each thread fetches every pair of these, counted from its own first line and term.
  Dims line_offsets, term_offsets;

  // cp.async moves no less than four bytes. Shorter runs go through registers.
  bool is_copied_async() const { return run * element_bytes >= 4; }
  int64_t copies() const { return std::ssize(line_offsets) * std::ssize(term_offsets); }
};

// With no tile, the terms that a thread loads at once.
int64_t direct_run(const MatrixProduct& product, int side);

// The elements that pad each line of a tile's sums, when they pass through shared memory at the end.
constexpr int64_t kMostSumPadding = 8;

int64_t shared_bytes_of(const MatrixProduct& product, const Tiling& tiling);

// The knobs are `tile`, `split` and `stages`. Their alternatives do not depend on the number of multiprocessors.
// `epilogue_cost` is in operations for each result.
Tiling choose_tiling(const MatrixProduct& product, int64_t epilogue_cost, const Target& target, const Knobs& knobs);

}  // namespace stretto::cuda
