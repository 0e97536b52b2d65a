#include "cli/arrays.h"

#include <cmath>

#include "ir/elements.h"
#include "ir/hlo/literals.h"

namespace stretto::cli {
namespace {

constexpr int64_t kShownElements = 6;

uint64_t comparable_bits(const Literal& array, int64_t position) {
  const bool is_nan = is_inexact(array.shape().type) && std::isnan(element_value(array, position));
  return is_nan ? ~uint64_t{0} : element_bits(array, position);
}

std::string element_text(const Literal& array, int64_t position) {
  const ElementType type = array.shape().type;
  return hlo::print_literal({{type}, array.data() + position * byte_width(type)});
}

Dims index_of(int64_t position, const Dims& dims) {
  Dims index = row_major_strides(dims);
  for (size_t i = 0; i < dims.size(); ++i) index[i] = position / index[i] % dims[i];
  return index;
}

}  // namespace

Literal random_array(const Shape& shape, uint64_t seed) {
  Literal array(shape);
  const int integer_bits = std::min(4, bit_width(shape.type) - (is_signed(shape.type) ? 1 : 0));
  const int64_t count = part_count(shape);
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t bits = hash_combine(hash_combine(hash_combine(seed, 1), i), seed);
    if (is_inexact(shape.type)) {
      const double value = static_cast<double>(static_cast<int64_t>(bits)) * 0x1p-63;
      set_element_value(array, i, shape.type == ElementType::kF8E8M0FNU ? std::abs(value) : value);
    } else {
      set_element_bits(array, i, bits >> (64 - integer_bits));
    }
  }
  return array;
}

std::string summarise(const Literal& array) {
  const Shape& shape = array.shape();
  if (shape.is_token()) return to_string(shape);
  std::string values;
  for (int64_t i = 0; i < std::min(shape.elements(), kShownElements); ++i)
    values += (i > 0 ? ", " : "") + element_text(array, i);
  if (shape.elements() > kShownElements) values += ", ...";
  const int64_t count = part_count(shape);
  uint64_t hash = hash_combine(1, count + 2);
  for (int64_t i = 0; i < count; ++i) hash = hash_combine(hash, comparable_bits(array, i));
  return fmt::format("{} {{{}}} hash {:016x}", to_string(shape), values, hash);
}

std::string describe_difference(const Literal& actual, const Literal& expected) {
  if (actual == expected) return "";
  const Shape& shape = actual.shape();
  const int parts = is_complex(shape.type) ? 2 : 1;
  int64_t count = 0;
  int64_t first = 0;
  for (int64_t i = shape.elements(); i-- > 0;) {
    bool differs = false;
    for (int64_t part = i * parts; part < (i + 1) * parts; ++part)
      differs |= comparable_bits(actual, part) != comparable_bits(expected, part);
    if (!differs) continue;
    ++count;
    first = i;
  }
  if (count == 0) return "";
  return fmt::format("in {} of {} elements, first at {}: {}, not {}", count, shape.elements(),
                     hlo::braced(index_of(first, shape.dims)), element_text(actual, first),
                     element_text(expected, first));
}

}  // namespace stretto::cli
