#include "cpu/library/convolution_padding.h"

#include <cstring>

namespace stretto::cpu {
namespace {

bool is_unchanged(const PaddedDim& dim) { return dim.low == 0 && dim.spread == 1 && dim.padded_size == dim.size; }

// The element of the source that lands at `index`, or -1.
int64_t source_index(const PaddedDim& dim, int64_t index) {
  index -= dim.low;
  if (dim.spread > 1) index = index % dim.spread == 0 ? index / dim.spread : -1;
  return index >= 0 && index < dim.size ? index : -1;
}

}  // namespace

PaddedCopy::PaddedCopy(const std::vector<PaddedDim>& dims, int64_t element_bytes)
    : strides_(dims.size()), piece_bytes_(element_bytes) {
  Dims order = count_to(std::ssize(dims));
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return dims[a].stride > dims[b].stride; });
  int64_t elements = 1;
  for (auto dim = order.rbegin(); dim != order.rend(); elements *= dims[*dim++].padded_size) strides_[*dim] = elements;

  outer_.emplace_back();
  for (PaddedDim dim : pick(dims, order)) {
    dim.stride *= element_bytes;
    if (dim.size > 1 || !is_unchanged(dim)) outer_.push_back(dim);
  }
  for (; outer_.size() > 1 && is_unchanged(outer_.back()) && outer_.back().stride == piece_bytes_; outer_.pop_back()) {
    piece_bytes_ *= outer_.back().size;
  }
  if (outer_.size() > 1) {
    row_ = outer_.back();
    outer_.pop_back();
  }
  row_bytes_ = row_.padded_size * piece_bytes_;
  for (const PaddedDim& dim : outer_) rows_ *= dim.padded_size;
}

void PaddedCopy::copy_row(const std::byte* source, std::byte* row) const {
  if (row_.spread == 1 && row_.stride == piece_bytes_) {
    const int64_t begin = std::clamp<int64_t>(row_.low, 0, row_.padded_size) * piece_bytes_;
    const int64_t end = std::clamp<int64_t>(row_.low + row_.size, 0, row_.padded_size) * piece_bytes_;
    std::memset(row, 0, begin);
    if (begin < end) std::memcpy(row + begin, source + (begin - row_.low * piece_bytes_), end - begin);
    std::memset(row + end, 0, row_bytes_ - end);
    return;
  }
  std::memset(row, 0, row_bytes_);
  for (int64_t i = 0, at = row_.low; i < row_.size && at < row_.padded_size; ++i, at += row_.spread) {
    if (at >= 0) std::memcpy(row + at * piece_bytes_, source + i * row_.stride, piece_bytes_);
  }
}

void PaddedCopy::copy_rows(const std::byte* source, std::byte* padded, int64_t first, int64_t end) const {
  const PaddedDim& last = outer_.back();
  for (int64_t row = first; row < end;) {
    int64_t offset = 0;
    bool is_inside = true;
    int64_t rest = row / last.padded_size;
    for (auto dim = outer_.rbegin() + 1; dim != outer_.rend(); rest /= dim++->padded_size) {
      const int64_t index = source_index(*dim, rest % dim->padded_size);
      is_inside = is_inside && index >= 0;
      offset += index * dim->stride;
    }
    for (int64_t at = row % last.padded_size; at < last.padded_size && row < end; ++at, ++row) {
      const int64_t index = source_index(last, at);
      if (is_inside && index >= 0) {
        copy_row(source + offset + index * last.stride, padded + row * row_bytes_);
      } else {
        std::memset(padded + row * row_bytes_, 0, row_bytes_);
      }
    }
  }
}

}  // namespace stretto::cpu
