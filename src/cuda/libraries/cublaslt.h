// Batches of matrix products by cuBLASLt.
#pragma once

#include "cuda/codegen/kernel.h"
#include "cuda/libraries/loading.h"

namespace stretto::cuda {

// Column-major, as stored.
struct BlasMatrix {
  ArrayReference start;
  ElementType type = ElementType::kF32;
  int64_t rows = 1, columns = 1, leading = 1, batch_stride = 0;
  bool is_transposed = false;  // in the product
};

// d = a b
struct BlasProduct {
  BlasMatrix a, b, d;
  int64_t batches = 1;
  bool allows_tf32 = false;
  int algorithm = 0;  // the first if there are not so many
  Workspace workspace;
};

LibraryCall cublaslt_call(const BlasProduct& product);

}  // namespace stretto::cuda
