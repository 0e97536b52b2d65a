// A dot or a convolution as a batch of matrix products, whose elements may lie anywhere. Side 0 is the left operand,
// whose lines are the result's rows, and side 1 the right, whose lines are its columns.
#pragma once

#include <array>

#include "ir/graph.h"

namespace stretto::cuda {

// Some of an array's dimensions, counted through in row-major order.
struct Axis {
  struct Digit {
    int64_t extent = 1;
    int64_t stride = 0;
    Dims steps;  // along each of the matrix's edges
  };
  std::vector<Digit> digits;

  // It becomes the last, or part of the last.
  void add(Digit digit);
  bool is_linear() const { return digits.size() <= 1; }
  // Between neighbours, in elements. INT64_MAX if there are none.
  int64_t distance() const;
};

// A dimension of a convolution's input that has padding or holes, which count as zeros.
struct Edge {
  int64_t start = 0, extent = 0;  // a coordinate is `start` plus the digits' steps, and exists below `extent`
  int64_t dilation = 1;           // if above 1, only its multiples exist, and lie `stride` apart
  int64_t stride = 0;
};

struct Matrix {
  int64_t offset = 0;
  Axis batches, lines, terms;
  std::vector<Edge> edges;

  // Or else its lines are the nearer neighbours.
  bool has_adjacent_terms() const;
  // How many elements along one of its axes, from each multiple of that, are adjacent, aligned, and all exist or all do
  // not. A power of two, up to `most`.
  int64_t run_along(const Axis& axis, int64_t most) const;
};

// The order of a sum: a perfect tree, whose leaves add in adjacent pairs.
struct TermTree {
  int64_t terms = 0;
  int depth = 0;
  int64_t grain = 1;     // a first half is rounded up to a multiple of it
  bool flushes = false;  // subnormals count as zero, whatever the target's mode

  int64_t leaves() const { return int64_t{1} << depth; }
  int64_t longest_leaf() const;
  bool has_equal_leaves() const { return longest_leaf() * leaves() == terms; }
  bool has_whole_steps(int64_t step) const { return has_equal_leaves() && longest_leaf() % step == 0; }
};

struct MatrixProduct {
  // One digit of a batch, row or column, and the dimension of the operation's result that it belongs to.
  struct ResultDigit {
    int64_t dim = 0, extent = 1;
  };

  ElementType operand_type = ElementType::kF32, sum_type = ElementType::kF32;
  // It goes by the types and a convolution's output features, so that no batch's size changes a bit.
  bool is_for_tensor_cores = false;
  int64_t batches = 1;
  std::array<int64_t, 2> lines = {1, 1};
  TermTree tree;
  std::array<Matrix, 2> operands;
  std::array<std::vector<ResultDigit>, 3> result;  // batches, rows, columns

  int64_t results() const { return batches * lines[0] * lines[1]; }
  // 32, if that holds every index and offset of the operands, and otherwise 64.
  int index_bits() const;
};

// Of the dot or convolution in a fusion's body. Nothing unless its types are those that `expand_for_tensor_cores`
// leaves.
std::optional<MatrixProduct> matrices_of(const Instruction& operation);

}  // namespace stretto::cuda
