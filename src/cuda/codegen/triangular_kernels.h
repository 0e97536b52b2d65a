// The steps of blocked substitution, in the order of numerics/substitution.h. Cholesky's factorisation takes the same
// ones, with the transpose of its own factor as X.
#pragma once

#include "cuda/codegen/kernel.h"
#include "numerics/triangular_form.h"

namespace stretto::cuda {

// The unknowns that one step finishes.
constexpr int64_t kTriangularBlock = 32;

// A batch of matrices. The origin goes into a launch's address, so that one kernel serves at any of them.
struct MatrixBatch {
  int array = 0;
  ElementType type = ElementType::kF32;
  Dims batch_extents, batch_strides;
  MatrixSteps steps;

  MatrixBatch from(int64_t row, int64_t column) const {
    return {array, type, batch_extents, batch_strides, {steps.row, steps.column, steps.at(row, column)}};
  }
  MatrixBatch transposed() const { return {array, type, batch_extents, batch_strides, steps.transposed()}; }
};

struct SubstitutionStep {
  // A factor's diagonal is real, and of slice n only the first n + 1 blocks of rows are updated.
  enum class Diagonal : uint8_t { kAny, kUnit, kOfFactor };

  int64_t unknowns = 0;
  int64_t systems = 0, slices = 1;  // with several slices, each has kTriangularBlock systems
  bool conjugates = false;
  Diagonal diagonal = Diagonal::kAny;
  MatrixBatch l, b, x;  // at the step's first unknown; b may be x
};

// Finds the step's unknowns.
KernelLaunch solving_kernel(const SubstitutionStep& step);
// Puts in X the next blocks of rows of B, less their products with those unknowns.
KernelLaunch updating_kernel(const SubstitutionStep& step, int64_t blocks);

// Factors matrices of up to kTriangularBlock rows. One that fails becomes NaN.
KernelLaunch factoring_kernel(const MatrixBatch& source, const MatrixBatch& factor, int64_t order);
// Zeroes the upper triangles, and fills a factor with NaN if its last element is NaN.
KernelLaunch finishing_kernel(const MatrixBatch& factor, int64_t order);

}  // namespace stretto::cuda
