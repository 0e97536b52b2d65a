// An array as JAX sees it: a shape, and the order of its dimensions in memory. Programs know only row-major arrays,
// so an array in another order reaches them as its transpose.
#pragma once

#include "ir/shape.h"

namespace stretto::pjrt {

struct ArrayType {
  Shape shape;
  Dims major_to_minor;

  static ArrayType row_major(const Shape& shape) { return {shape, count_to(shape.rank())}; }
  // Throws INVALID_ARGUMENT unless `minor_to_major` is an order of the dimensions.
  static ArrayType with_layout(const Shape& shape, const Dims& minor_to_major);
  // `layout` is as in {1,0}; any other word leaves the choice to Stretto.
  static ArrayType with_layout(const Shape& shape, std::string_view layout);

  Shape shape_in_memory() const { return {shape.type, pick(shape.dims, major_to_minor)}; }
  Dims byte_strides() const;
  std::string layout_text() const;

  bool operator==(const ArrayType&) const = default;
};

}  // namespace stretto::pjrt
