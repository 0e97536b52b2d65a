// A dot or a convolution as a batch of matrix products, whose elements may lie anywhere.
#pragma once

#include "cuda/codegen/kernel.h"

namespace llvm {
class Value;
}

namespace stretto::cuda {

struct ElementPlace {
  llvm::Value* offset = nullptr;
  llvm::Value* exists = nullptr;  // null if it always does; padding counts as zero
};

// The left is rows by terms, the right columns by terms, and the result rows by columns.
struct Matrix {
  std::function<ElementPlace(GpuEmitter&, llvm::Value* batch, llvm::Value* line, llvm::Value* inner)> place;
  bool has_adjacent_terms = true;  // or else its lines are the nearer neighbours
  // Whether each 16 bytes that way, from a multiple of that, are adjacent and aligned.
  bool has_whole_chunks = false;
};

struct MatrixProduct {
  ElementType operand_type, result_type;
  int64_t batches = 1, rows = 1, columns = 1, terms = 1;
  Matrix left, right, result;
};

// Nothing unless the types are those that `expand` leaves.
std::optional<FusionPlan> plan_matrix_product(const MatrixProduct& product);

// In the promised order, by fused multiply-adds or integer arithmetic.
KernelLaunch chained_product(const MatrixProduct& product);
// Of bf16. Every result is summed by the same instructions in the same order, whatever the matrices' other sizes.
KernelLaunch tensor_core_product(const MatrixProduct& product);

}  // namespace stretto::cuda
