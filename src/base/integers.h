// Small helpers for sizes and lists of dimensions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace stretto {

// Extents, strides or dimension numbers.
using Dims = std::vector<int64_t>;

constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t floor_div(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return ceil_div(value, multiple) * multiple; }

inline int64_t product(std::span<const int64_t> values) {
  int64_t result = 1;
  for (int64_t value : values) result *= value;
  return result;
}

template <typename Range, typename T>
bool contains(const Range& range, const T& value) {
  return std::find(range.begin(), range.end(), value) != range.end();
}

// The position of `value`, or -1.
template <typename Range, typename T>
int64_t position_of(const Range& range, const T& value) {
  auto found = std::find(range.begin(), range.end(), value);
  return found == range.end() ? -1 : found - range.begin();
}

// 0, 1, ..., count - 1.
inline Dims count_to(int64_t count) {
  Dims result(count);
  for (int64_t i = 0; i < count; ++i) result[i] = i;
  return result;
}

// values[positions[0]], values[positions[1]], ...
template <typename T>
std::vector<T> pick(const std::vector<T>& values, const Dims& positions) {
  std::vector<T> result;
  result.reserve(positions.size());
  for (int64_t position : positions) result.push_back(values[position]);
  return result;
}

// The dimension numbers below `rank` that are not in `dims`, in order.
inline Dims other_dims(int64_t rank, const Dims& dims) {
  Dims result;
  for (int64_t i = 0; i < rank; ++i) {
    if (!contains(dims, i)) result.push_back(i);
  }
  return result;
}

template <typename T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline Dims inverse_permutation(const Dims& permutation) {
  Dims result(permutation.size());
  for (size_t i = 0; i < permutation.size(); ++i) result[permutation[i]] = static_cast<int64_t>(i);
  return result;
}

inline Dims row_major_strides(const Dims& dims) {
  Dims strides(dims.size(), 1);
  for (size_t i = dims.size(); i-- > 1;) strides[i - 1] = strides[i] * dims[i];
  return strides;
}

// Steps `index` through `dims` in row-major order. False once it has wrapped round to zero.
inline bool next_index(Dims& index, const Dims& dims) {
  for (size_t i = dims.size(); i-- > 0;) {
    if (++index[i] < dims[i]) return true;
    index[i] = 0;
  }
  return false;
}

constexpr uint64_t hash_combine(uint64_t seed, uint64_t value) {
  seed = (seed ^ value) * 0x9e3779b97f4a7c15ULL;
  return seed ^ (seed >> 29);
}

inline uint64_t hash_dims(uint64_t seed, const Dims& values) {
  seed = hash_combine(seed + 1, values.size());
  for (int64_t value : values) seed = hash_combine(seed + 1, value);
  return seed;
}

}  // namespace stretto
