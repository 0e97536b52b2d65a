#include "ir/elements.h"

#include <cmath>

#include "ir/float_format.h"

namespace stretto {
namespace {

uint64_t all_ones(int count) { return ~uint64_t{0} >> (64 - count); }

uint64_t encode_integer(double value, ElementType type) {
  if (std::isnan(value)) return 0;
  const int value_bits = bit_width(type) - (is_signed(type) ? 1 : 0);
  const double limit = std::ldexp(1.0, value_bits);
  if (value >= limit) return all_ones(value_bits);
  if (value >= 0) return static_cast<uint64_t>(value);
  return is_signed(type) ? static_cast<int64_t>(std::max(value, -limit)) : 0;
}

}  // namespace

uint64_t element_bits(const Literal& literal, int64_t position) {
  const int width = byte_width(part_type(literal.shape().type));
  uint64_t bits = 0;
  std::memcpy(&bits, literal.data() + position * width, width);
  return bits;
}

void set_element_bits(const Literal& literal, int64_t position, uint64_t bits) {
  const ElementType type = part_type(literal.shape().type);
  bits &= all_ones(bit_width(type));
  std::memcpy(literal.data() + position * byte_width(type), &bits, byte_width(type));
}

double element_value(const Literal& literal, int64_t position) {
  const ElementType type = part_type(literal.shape().type);
  if (is_signed(type)) return static_cast<double>(literal.integer_at(position));
  const uint64_t bits = element_bits(literal, position);
  return is_float(type) ? decode_float(bits, type) : static_cast<double>(bits);
}

void set_element_value(const Literal& literal, int64_t position, double value) {
  const ElementType type = part_type(literal.shape().type);
  if (type == ElementType::kPred) value = value != 0 ? 1 : 0;
  set_element_bits(literal, position, is_float(type) ? encode_float(value, type) : encode_integer(value, type));
}

Literal scalar_literal(ElementType type, double value) {
  Literal literal(Shape{type});
  if (type != ElementType::kToken) set_element_value(literal, 0, value);
  return literal;
}

}  // namespace stretto
