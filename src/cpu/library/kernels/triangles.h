#pragma once

#include <cstddef>

#include "cpu/library/machine.h"
#include "ir/element_type.h"
#include "numerics/substitution.h"

namespace stretto::cpu {

// Steps are in bytes.
struct Matrices {
  std::byte* data = nullptr;
  MatrixSteps steps;
  int64_t matrix_step = 0;
};

// A panel has two vectors for each step of a substitution. Its lanes are systems, or rows of a Cholesky factor.
struct TriangleKernels {
  int64_t lanes = 0;
  int64_t panel_width = 0;

  // These have a matrix in each lane, and scratch that holds their operands so.
  void (*solve_across)(const Substitution&, Matrices l, Matrices b, Matrices x, int64_t count, std::byte* scratch);
  void (*factor_across)(int64_t order, Matrices a, Matrices l, int64_t count, std::byte* scratch);

  // Solves the systems from `first` on that one panel holds.
  void (*solve_panel)(const Substitution&, Matrices l, Matrices b, Matrices x, int64_t first, std::byte* panel);
  // Computes a square block of the factor in `panels`. It needs those to its left, and the diagonal one above it.
  // False if a pivot is not positive.
  bool (*factor_block)(int64_t order, Matrices a, int64_t panel, int64_t block, std::byte* panels);
  // Writes a panel's rows of the factor.
  void (*write_factor)(int64_t order, Matrices l, int64_t panel, bool has_failed, std::byte* panels);
};

// For f32, f64, c64 and c128.
template <Isa>
TriangleKernels triangle_kernels(ElementType type);

}  // namespace stretto::cpu
