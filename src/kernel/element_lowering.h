// Computes single elements of a fusion's instructions, down to loads of its operands.
#pragma once

#include <set>
#include <unordered_map>

#include "kernel/nest_builder.h"

namespace stretto {

// An element of an array, in any shape of the same size. A reshape passes it on as it is, so coordinates are worked
// out only where some operation needs them. Where `guard` is false the index may be anything and the value is unused.
struct Place {
  Dims dims;
  Index index;
  int32_t guard = -1;
  auto operator<=>(const Place&) const = default;
};

class ElementLowering {
 public:
  // Operand i of the fusion is the nest's array i.
  ElementLowering(const Instruction& fusion, const Dims& planes, NestBuilder& builder)
      : fusion_(fusion), planes_(planes), builder_(builder) {}

  Element element(const Instruction& instruction, const Place& place) { return element(instruction, intern(place)); }
  Element element_at(const Instruction& instruction, Index index, int32_t guard = -1) {
    return element(instruction, Place{instruction.shape.dims, std::move(index), guard});
  }

  // From now on this stands for the instruction's element, at whatever place.
  void give(const Instruction& instruction, Element element) { given_ = {&instruction, element}; }

  // Where the element at a row-major position of one of the fusion's operands or results is stored.
  Affine stored_position(size_t array, const Affine& position);

  // Where a dynamic slice of `sizes` starts in operand 0. The operands from `first_start` on give it.
  Index dynamic_start(const Instruction& instruction, size_t first_start, const Dims& sizes);

  // What a reduce or reduce-window takes in from each input, in the accumulator's type. `term` is an index in
  // `term_dims`.
  std::vector<Element> terms(const Instruction& reduction, const Index& result, const Index& term, int32_t guard = -1);
  std::vector<Element> initial_values(const Instruction& reduction);
  // The result of a reduction with a tree combiner, from the tree's value.
  Element finish(const Instruction& reduction, Element total);

  // The components of the index that a gather or scatter uses for an element of its result or updates.
  std::vector<Element> start_components(const Instruction& indices, const Indexing& indexing, const Index& position,
                                        int32_t guard = -1);

 private:
  const Place* intern(const Place& place) { return &*places_.insert(place).first; }
  Element element(const Instruction& instruction, const Place* place);
  Element compute(const Instruction& instruction, const Place* place);
  Element compute_at(const Instruction& instruction, Index index, int32_t guard);

  Element load(const Instruction& parameter, const Place& place);
  // `inside` where `condition` holds, else `outside`. Only what can be needed is computed.
  Element guarded(Scalar condition, int32_t guard, const std::function<Element(int32_t guard)>& inside,
                  const std::function<Element()>& outside);
  // Takes `coordinate` from a padded dimension to the operand's, and returns whether it is an element's.
  Scalar unpad(Affine& coordinate, int64_t low, int64_t dilation, int64_t extent);
  Element pad(const Instruction& instruction, Index index, int32_t guard);
  Element concatenate(const Instruction& instruction, const Index& index, int32_t guard);
  Element updated(const Instruction& instruction, const Index& index, int32_t guard);
  Element gather(const Instruction& instruction, const Index& index, int32_t guard);
  Element dot(const Instruction& instruction, const Index& index, int32_t guard);
  Element unrolled_reduction(const Instruction& instruction, const Index& index, int32_t guard);

  const Instruction& fusion_;
  const Dims& planes_;
  NestBuilder& builder_;
  std::pair<const Instruction*, Element> given_ = {};
  std::set<Place> places_;
  std::unordered_map<const Place*, std::unordered_map<int, Element>> elements_;
};

// The extents over which a reduce or reduce-window numbers its terms.
Dims term_dims(const Instruction& reduction);

// The operand's coordinates, less the indexed start, for an element of a gather's result or a scatter's updates.
Index window_coordinates(const Indexing& indexing, int64_t operand_rank, const Index& position);
// The operand dimension that each of `window_dims` runs along.
Dims windowed_operand_dims(const Indexing& indexing, int64_t operand_rank);

inline Index constant_index(const Dims& coordinates) { return {coordinates.begin(), coordinates.end()}; }

}  // namespace stretto
