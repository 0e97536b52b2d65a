// Copies an array into a larger one that is zero elsewhere, so that a convolution's windows need no tests.
#pragma once

#include <cstddef>

#include "base/integers.h"

namespace stretto::cpu {

// Element i of the source goes to low + i * spread, if that is within `padded_size`.
struct PaddedDim {
  int64_t size = 1;
  int64_t stride = 0;  // of the source, in elements
  int64_t padded_size = 1;
  int64_t low = 0;
  int64_t spread = 1;
};

// The padded array is dense, with its dimensions in the source's order in memory. It is written as equal rows.
class PaddedCopy {
 public:
  PaddedCopy(const std::vector<PaddedDim>& dims, int64_t element_bytes);

  const Dims& strides() const { return strides_; }
  int64_t rows() const { return rows_; }
  int64_t bytes() const { return rows_ * row_bytes_; }

  void copy_rows(const std::byte* source, std::byte* padded, int64_t first, int64_t end) const;

 private:
  void copy_row(const std::byte* source, std::byte* row) const;

  Dims strides_;
  std::vector<PaddedDim> outer_;  // never empty; these strides count bytes
  PaddedDim row_;                 // its elements are pieces that are copied whole
  int64_t piece_bytes_;
  int64_t rows_ = 1;
  int64_t row_bytes_;
};

}  // namespace stretto::cpu
