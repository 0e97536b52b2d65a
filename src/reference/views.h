// Strided views of literals, and the copies between them of which all data movement is made.
#pragma once

#include "ir/attributes.h"

namespace stretto::reference {

// Element `index` is at `offset + index · strides`, counted in elements.
struct View {
  Dims dims;
  Dims strides;
  int64_t offset = 0;

  static View dense(const Dims& dims) { return {dims, row_major_strides(dims)}; }
  // The given dimensions alone, in that order.
  View picked(const Dims& chosen) const { return {pick(dims, chosen), pick(strides, chosen), offset}; }
  View reversed(int64_t dim) const;
  // The offset of each element, in row-major order.
  Dims offsets() const;
};

inline std::byte* element_at(const Literal& literal, int64_t offset) {
  return literal.data() + offset * byte_width(literal.shape().type);
}

// The views have equal dimensions.
void copy_view(const Literal& source, const View& from, Literal& target, const View& to);
// A dense copy of a view.
Literal materialized(const Literal& source, const View& view);
// The elements at `offsets`, as an array of `dims`.
Literal elements_at(const Literal& source, const Dims& offsets, const Dims& dims);

Literal copy_of(const Literal& source);
// An array full of `scalar`.
Literal filled(const Literal& scalar, const Dims& dims);
Literal transposed(const Literal& source, const Dims& permutation);
Literal padded(const Literal& source, const Literal& filler, const Padding& padding);

// Stands for a place in a window that is padding, or a hole left by dilation.
constexpr int64_t kNoElement = -1;

// The offset in `input` under each place of the window at `position`, in row-major order.
void window_offsets(const std::vector<WindowDim>& window, const View& input, const Dims& position, Dims& offsets);

}  // namespace stretto::reference
