// A thread's part in multiplying the panels of a tile: the one thing in which tiled kernels differ.
#pragma once

#include "cuda/codegen/product_operands.h"

namespace stretto::cuda {

class PatchMultiplier {
 public:
  virtual ~PatchMultiplier() = default;

  // A step is taken in slices, each loaded into registers while the one before is multiplied.
  virtual int64_t slice_terms() const = 0;
  virtual Values load(Int stage, int64_t first_term) const = 0;
  virtual void multiply(Values factors, Values& sums) const = 0;

  // The row and column of the thread's first sum in the tile, and how far each sum is from that.
  std::array<Int, 2> corner;
  std::vector<std::array<int64_t, 2>> places;
};

// They keep references to their arguments. The right panel follows the left.
std::unique_ptr<PatchMultiplier> chained_multiplier(GpuEmitter& e, const MatrixProduct& product, const Tiling& tiling,
                                                    const std::array<Panel, 2>& panels);
std::unique_ptr<PatchMultiplier> tensor_core_multiplier(GpuEmitter& e, const MatrixProduct& product,
                                                        const Tiling& tiling, const std::array<Panel, 2>& panels);

}  // namespace stretto::cuda
