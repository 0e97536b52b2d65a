#include "reference/matrix_product.h"

#include <cmath>
#include <limits>

#include "numerics/sum_order.h"

// A clone is picked as the program loads, before ThreadSanitizer is ready for the code that picks it.
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define STRETTO_WITHOUT_CLONES
#endif
#endif

// Without the instruction, each fused multiply-add is a call, which gives the same bits some fifty times slower.
#if defined(__x86_64__) && !defined(STRETTO_WITHOUT_CLONES)
#define STRETTO_WITH_FMA __attribute__((target_clones("fma", "default")))
#else
#define STRETTO_WITH_FMA
#endif

namespace stretto::reference {
namespace {

// The result is computed in tiles so that a leaf's operands stay in cache.
constexpr int64_t kTileRows = 64;
constexpr int64_t kTileColumns = 256;

float flushed(float value) {
  return std::abs(value) < std::numeric_limits<float>::min() ? std::copysign(0.0F, value) : value;
}

// Each of these does sums[i] += factor * row[i].
STRETTO_WITH_FMA void add_f32_term(float* sums, float factor, const float* row, int64_t count) {
  for (int64_t i = 0; i < count; ++i) sums[i] = std::fma(factor, row[i], sums[i]);
}

STRETTO_WITH_FMA void add_f64_term(double* sums, double factor, const double* row, int64_t count) {
  for (int64_t i = 0; i < count; ++i) sums[i] = std::fma(factor, row[i], sums[i]);
}

STRETTO_WITH_FMA void add_bf16_term(float* sums, float factor, const float* row, int64_t count) {
  for (int64_t i = 0; i < count; ++i) sums[i] = flushed(std::fma(flushed(factor), flushed(row[i]), sums[i]));
}

void add_wrapping_term(uint64_t* sums, uint64_t factor, const uint64_t* row, int64_t count) {
  for (int64_t i = 0; i < count; ++i) sums[i] += factor * row[i];
}

template <typename T>
class Tile {
 public:
  using AddTerm = void (*)(T*, T, const T*, int64_t);

  Tile(const MatrixProduct& product, AddTerm add_term, int64_t first_row, int64_t first_column)
      : product_(product),
        add_term_(add_term),
        first_row_(first_row),
        first_column_(first_column),
        rows_(std::min(kTileRows, product.rows - first_row)),
        columns_(std::min(kTileColumns, product.columns - first_column)) {}

  void compute() const {
    const std::vector<T> sums = subtree(0, product_.terms);
    T* corner = reinterpret_cast<T*>(product_.result) + first_row_ * product_.columns + first_column_;
    for (int64_t row = 0; row < rows_; ++row) {
      std::copy_n(&sums[row * columns_], columns_, corner + row * product_.columns);
    }
  }

 private:
  std::vector<T> subtree(int64_t begin, int64_t end) const {
    if (end - begin <= kLeafTerms) return leaf(begin, end);
    const int64_t middle = begin + first_half(end - begin);
    std::vector<T> sums = subtree(begin, middle);
    const std::vector<T> rest = subtree(middle, end);
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += rest[i];
    if constexpr (std::is_same_v<T, float>) {
      if (product_.arithmetic == Arithmetic::kBf16Blocks)
        std::transform(sums.begin(), sums.end(), sums.begin(), flushed);
    }
    return sums;
  }

  std::vector<T> leaf(int64_t begin, int64_t end) const {
    if constexpr (std::is_same_v<T, float>) {
      if (product_.arithmetic == Arithmetic::kBf16Blocks) return bf16_leaf(begin, end);
    }
    return chain(begin, end, 1);
  }

  std::vector<float> bf16_leaf(int64_t begin, int64_t end) const {
    std::vector<float> sums(rows_ * columns_);
    for (int64_t block = begin; block < end; block += kBf16DotBlock) {
      const int64_t block_end = std::min(block + kBf16DotBlock, end);
      const std::vector<float> even = chain(block, block_end, 2);
      const std::vector<float> odd = chain(block + 1, block_end, 2);
      for (size_t i = 0; i < sums.size(); ++i) sums[i] = flushed(sums[i] + flushed(even[i] + odd[i]));
    }
    return sums;
  }

  std::vector<T> chain(int64_t begin, int64_t end, int64_t step) const {
    const T* lhs = reinterpret_cast<const T*>(product_.lhs);
    const T* rhs = reinterpret_cast<const T*>(product_.rhs) + first_column_;
    std::vector<T> sums(rows_ * columns_);
    for (int64_t row = 0; row < rows_; ++row) {
      for (int64_t term = begin; term < end; term += step) {
        const int64_t at = (first_row_ + row) * product_.terms + term;
        if (product_.skipped != nullptr && product_.skipped[at] != 0) continue;
        add_term_(&sums[row * columns_], lhs[at], rhs + term * product_.columns, columns_);
      }
    }
    return sums;
  }

  const MatrixProduct& product_;
  AddTerm add_term_;
  int64_t first_row_, first_column_, rows_, columns_;
};

template <typename T>
void multiply_tiles(const MatrixProduct& product, typename Tile<T>::AddTerm add_term) {
  for (int64_t column = 0; column < product.columns; column += kTileColumns) {
    for (int64_t row = 0; row < product.rows; row += kTileRows) Tile<T>(product, add_term, row, column).compute();
  }
}

}  // namespace

ElementType working_type(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::kWrapping) return ElementType::kS64;
  return arithmetic == Arithmetic::kF64 ? ElementType::kF64 : ElementType::kF32;
}

void multiply(const MatrixProduct& product) {
  switch (product.arithmetic) {
    case Arithmetic::kF32:
      return multiply_tiles<float>(product, add_f32_term);
    case Arithmetic::kBf16Blocks:
      return multiply_tiles<float>(product, add_bf16_term);
    case Arithmetic::kF64:
      return multiply_tiles<double>(product, add_f64_term);
    case Arithmetic::kWrapping:
      return multiply_tiles<uint64_t>(product, add_wrapping_term);
  }
}

}  // namespace stretto::reference
