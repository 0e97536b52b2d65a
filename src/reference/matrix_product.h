// The order and rounding of the sums in dots and convolutions.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ir/element_type.h"

namespace stretto::reference {

enum class Arithmetic : uint8_t { kF32, kBf16Blocks, kF64, kWrapping };

// The type of the matrices: f32, f64 or s64.
ElementType working_type(Arithmetic arithmetic);

// result[rows, columns] = lhs[rows, terms] · rhs[terms, columns], all dense.
struct MatrixProduct {
  Arithmetic arithmetic = Arithmetic::kF32;
  int64_t rows = 0, terms = 0, columns = 0;
  const std::byte* lhs = nullptr;
  const std::byte* rhs = nullptr;
  std::byte* result = nullptr;
  // Null, or for each element of `lhs` whether it is padding, which keeps its place in the order but is left out.
  const uint8_t* skipped = nullptr;
};

void multiply(const MatrixProduct& product);

}  // namespace stretto::reference
