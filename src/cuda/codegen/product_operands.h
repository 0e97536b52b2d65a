// Where the elements of a matrix product's operands are, and how they get into shared memory.
#pragma once

#include "cuda/codegen/product_sums.h"
#include "cuda/codegen/product_tiling.h"

namespace stretto::cuda {

// An element's address is the sum of a part for its line and one for its term, so each is worked out once.
class OperandAddresses {
 public:
  struct Part {
    Int offset;
    int64_t constant = 0;  // more of it, which instructions take for free
    std::vector<Int> coordinates;
  };
  struct Element {
    Value* address = nullptr;
    Value* exists = nullptr;  // null if it always does
  };

  OperandAddresses(const MatrixProduct& product, int side, Int batch);

  Part line(Int first, int64_t further) const;
  Part term(Int first, int64_t further) const { return part_of(matrix_.terms, first, further); }
  Element element(const Part& line, const Part& term) const;
  // Adjacent elements as they are stored, or zeros if they do not exist.
  Values load(const Element& element, int64_t count) const;

 private:
  Part part_of(const Axis& axis, Int first, int64_t further) const;

  GpuEmitter& e_;
  const Matrix& matrix_;
  llvm::Type* const type_;
  Value* const array_;
  Int start_;
  mutable Value* zeros_ = nullptr;
};

// A place in each stage of a panel, and those at constant distances from it. In the numbers of lines and terms, no bit
// may be set in both the place and a distance.
class PanelPlace {
 public:
  PanelPlace(const Panel& panel, int64_t panel_start, Int line, Int term);

  // `stage` is in bytes.
  Value* at(Int stage, int64_t lines, int64_t terms) const;

 private:
  Int offset_of(Int line, Int term) const;

  const Panel& panel_;
  const int64_t panel_start_;
  const Int offset_;
};

// A thread's share of filling one side's panel. What lies outside the matrix or the leaf becomes zero.
class PanelCopier {
 public:
  struct Step {
    Int stage;        // in bytes
    Int first_term;   // of the step, which may lie before the leaf's
    Int leaf, terms;  // the leaf's first term, and its length
  };

  PanelCopier(const MatrixProduct& product, const Tiling& tiling, int side, int64_t panel_start, Int batch, Int corner);

  // Starts one of `shares` equal shares of the step's copies.
  void start(const Step& step, int64_t share, int64_t shares);
  // Stores what has gone through registers.
  void finish();

 private:
  void if_active(const std::function<void()>& body);

  GpuEmitter& e_;
  const Panel panel_;
  const bool has_whole_steps_;
  const OperandAddresses addresses_;
  const std::array<Int, 2> own_;  // line and term
  const PanelPlace target_;
  Value* is_active_ = nullptr;
  std::vector<std::pair<OperandAddresses::Part, Value*>> lines_;  // with whether each exists
  std::vector<std::pair<Value*, Value*>> held_;                   // values and their addresses
};

}  // namespace stretto::cuda
