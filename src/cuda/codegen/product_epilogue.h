// What becomes of a matrix product's sums: the fusion's element-wise work on each, and the stores of its results.
#pragma once

#include <memory>

#include "cuda/codegen/matrix_product.h"
#include "cuda/codegen/thread_space.h"

namespace stretto::cuda {

struct Epilogue {
  std::shared_ptr<const Nest> nest;
  int32_t sum = -1;                 // its carried node
  std::array<ThreadSpace, 3> axes;  // batches, rows, columns

  // Between the results of neighbours along an axis, in the first array stored. INT64_MAX if there are none.
  int64_t distance(int axis) const;
  // How many neighbours along it a thread should take together. It divides the axis.
  int64_t run_along(int axis) const;

  // Neighbouring sums, and the batch, row and column of the first, which must exist.
  struct Run {
    std::array<llvm::Value*, 3> place;
    std::vector<llvm::Value*> sums;
    llvm::Value* is_stored = nullptr;
  };
  // The runs lie along `axis`. All their loads come before any store.
  void emit(GpuEmitter& e, int axis, const std::vector<Run>& runs) const;
};

Epilogue epilogue_of(const Instruction& fusion, const MatrixProduct& product);

// Stores the sums as they are, in row-major order. Its batches are each of the product's for each of `parts`.
Epilogue partial_sums(const MatrixProduct& product, int64_t parts, int array);

}  // namespace stretto::cuda
