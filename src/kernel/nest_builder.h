// Index arithmetic and memory accesses, added to a nest. What the ranges of the variables decide is folded.
#pragma once

#include "kernel/nest.h"
#include "numerics/elementwise.h"

namespace stretto {

using Index = std::vector<Affine>;

Affine flatten(const Index& index, const Dims& dims);

class NestBuilder {
 public:
  // A variable that should be two, the inner of this extent, so that a division by it comes out affine.
  struct Split {
    int variable = -1;
    int64_t inner_extent = 1;
  };

  explicit NestBuilder(Nest& nest) : nest_(nest) {}

  Nest& nest() const { return nest_; }
  ScalarGraph& graph() const { return nest_.graph; }
  const std::optional<Split>& wanted_split() const { return wanted_split_; }

  // Rounds down.
  Affine quotient(const Affine& index, int64_t divisor);
  // The coordinates in `to` of the element at `index` in `from`.
  Index reshape(const Index& index, const Dims& from, const Dims& to);
  // An integer element, clamped to [0, limit].
  Affine clamped(Element element, ElementType type, int64_t limit);

  Scalar in_range(const Affine& index, int64_t limit);
  Element index_element(const Affine& index, ElementType type);
  Element load(Leaf::Kind kind, int array, const Shape& shape, const Affine& position, int32_t guard = -1);
  Element carried(ElementType type);

 private:
  Scalar input(ScalarType type, Leaf leaf);
  Scalar index_value(const Affine& index, ScalarType type);
  Affine as_index(Scalar value, Interval range);

  Nest& nest_;
  std::map<std::pair<ScalarType, Leaf>, Scalar> inputs_;
  std::optional<Split> wanted_split_;
};

void add_store(std::vector<Store>& stores, int array, const Affine& position, Element element);
Element select(Scalar condition, Element if_true, Element if_false);

}  // namespace stretto
