#include "reference/views.h"

namespace stretto::reference {
namespace {

template <int kWidth>
void copy_row(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride, int64_t count) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_stride * kWidth, from + i * from_stride * kWidth, kWidth);
}

auto row_copier(int width) {
  switch (width) {
    case 1:
      return copy_row<1>;
    case 2:
      return copy_row<2>;
    case 4:
      return copy_row<4>;
    case 8:
      return copy_row<8>;
    default:
      return copy_row<16>;
  }
}

struct ViewCopy {
  const View& from;
  const View& to;
  int width;

  void run(const std::byte* source, std::byte* target, size_t dim) const {
    if (dim == from.dims.size()) {
      std::memcpy(target, source, width);
    } else if (dim + 1 == from.dims.size()) {
      row_copier(width)(source, from.strides[dim], target, to.strides[dim], from.dims[dim]);
    } else {
      for (int64_t i = 0; i < from.dims[dim]; ++i) {
        run(source + i * from.strides[dim] * width, target + i * to.strides[dim] * width, dim + 1);
      }
    }
  }
};

// The input index under one place of a window, or kNoElement.
int64_t index_under(const WindowDim& window, int64_t position, int64_t place, int64_t extent) {
  const int64_t dilated = position * window.stride + place * window.window_dilation - window.low;
  if (dilated < 0 || dilated % window.base_dilation != 0) return kNoElement;
  return dilated / window.base_dilation < extent ? dilated / window.base_dilation : kNoElement;
}

}  // namespace

View View::reversed(int64_t dim) const {
  View result = *this;
  result.offset += (dims[dim] - 1) * strides[dim];
  result.strides[dim] = -strides[dim];
  return result;
}

Dims View::offsets() const {
  Dims result = {offset};
  for (size_t dim = 0; dim < dims.size(); ++dim) {
    Dims finer;
    finer.reserve(result.size() * dims[dim]);
    for (int64_t start : result) {
      for (int64_t i = 0; i < dims[dim]; ++i) finer.push_back(start + i * strides[dim]);
    }
    result = std::move(finer);
  }
  return result;
}

void copy_view(const Literal& source, const View& from, Literal& target, const View& to) {
  if (product(from.dims) == 0) return;
  ViewCopy{from, to, byte_width(source.shape().type)}.run(element_at(source, from.offset),
                                                          element_at(target, to.offset), 0);
}

Literal materialized(const Literal& source, const View& view) {
  Literal result(Shape{source.shape().type, view.dims});
  copy_view(source, view, result, View::dense(view.dims));
  return result;
}

Literal elements_at(const Literal& source, const Dims& offsets, const Dims& dims) {
  Literal result(Shape{source.shape().type, dims});
  const int width = byte_width(source.shape().type);
  const auto copy = row_copier(width);
  for (size_t i = 0; i < offsets.size(); ++i)
    copy(source.data() + offsets[i] * width, 0, result.data() + i * width, 0, 1);
  return result;
}

Literal copy_of(const Literal& source) { return {source.shape(), source.data()}; }

Literal filled(const Literal& scalar, const Dims& dims) {
  return materialized(scalar, {{product(dims)}, {0}}).reshaped({scalar.shape().type, dims});
}

Literal transposed(const Literal& source, const Dims& permutation) {
  if (std::is_sorted(permutation.begin(), permutation.end())) return source;
  return materialized(source, View::dense(source.shape().dims).picked(permutation));
}

Literal padded(const Literal& source, const Literal& filler, const Padding& padding) {
  const Dims& dims = source.shape().dims;
  Dims result_dims;
  for (size_t dim = 0; dim < dims.size(); ++dim) {
    const int64_t holes = std::max<int64_t>(dims[dim] - 1, 0) * padding.interior[dim];
    result_dims.push_back(std::max<int64_t>(padding.low[dim] + dims[dim] + holes + padding.high[dim], 0));
  }
  View from = View::dense(dims);
  View to = View::dense(result_dims);
  for (size_t dim = 0; dim < dims.size(); ++dim) {
    // Element i lands at low + i * step. Negative padding cuts some off at either end.
    const int64_t step = padding.interior[dim] + 1;
    const int64_t first = ceil_div(std::max<int64_t>(-padding.low[dim], 0), step);
    const int64_t end = std::min(dims[dim], ceil_div(std::max<int64_t>(result_dims[dim] - padding.low[dim], 0), step));
    from.dims[dim] = to.dims[dim] = std::max<int64_t>(end - first, 0);
    from.offset += first * from.strides[dim];
    to.offset += (padding.low[dim] + first * step) * to.strides[dim];
    to.strides[dim] *= step;
  }
  Literal result = filled(filler, result_dims);
  copy_view(source, from, result, to);
  return result;
}

void window_offsets(const std::vector<WindowDim>& window, const View& input, const Dims& position, Dims& offsets) {
  offsets.assign(1, input.offset);
  for (size_t dim = 0; dim < window.size(); ++dim) {
    // Each offset so far becomes a run of `size`. Going backwards lets that happen in place.
    const int64_t size = window[dim].size;
    const auto runs = static_cast<int64_t>(offsets.size());
    offsets.resize(runs * size);
    for (int64_t i = runs * size; i-- > 0;) {
      const int64_t start = offsets[i / size];
      const int64_t index = index_under(window[dim], position[dim], i % size, input.dims[dim]);
      offsets[i] = start == kNoElement || index == kNoElement ? kNoElement : start + index * input.strides[dim];
    }
  }
}

}  // namespace stretto::reference
