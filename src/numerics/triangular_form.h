// Every triangular solve is a forward substitution, L X = B, on some view of its matrices.
#pragma once

#include "ir/attributes.h"

namespace stretto {

// Element (i, j) is at origin + i * row + j * column.
struct MatrixSteps {
  int64_t row = 0;
  int64_t column = 0;
  int64_t origin = 0;

  constexpr int64_t at(int64_t i, int64_t j) const { return origin + i * row + j * column; }
  constexpr MatrixSteps transposed() const { return {column, row, origin}; }
};

class TriangularForm {
 public:
  // `order` is the number of unknowns in each system.
  TriangularForm(const Triangular& solve, int64_t order)
      : order_(order),
        transposes_sides_(!solve.left_side),
        transposes_matrix_((solve.transpose != Triangular::Transpose::kNone) == solve.left_side),
        is_backward_(solve.lower == transposes_matrix_) {}

  MatrixSteps lower_matrix(MatrixSteps a) const {
    if (transposes_matrix_) a = a.transposed();
    return is_backward_ ? MatrixSteps{-a.row, -a.column, a.at(order_ - 1, order_ - 1)} : a;
  }

  // For B and X, with one system in each column.
  MatrixSteps sides(MatrixSteps b) const {
    if (transposes_sides_) b = b.transposed();
    return is_backward_ ? MatrixSteps{-b.row, b.column, b.at(order_ - 1, 0)} : b;
  }

 private:
  int64_t order_;
  bool transposes_sides_, transposes_matrix_, is_backward_;
};

}  // namespace stretto
