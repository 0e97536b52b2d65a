// Reads and writes single elements of a literal of any type. A complex element counts as two, its parts.
#pragma once

#include "ir/literal.h"

namespace stretto {

uint64_t element_bits(const Literal& literal, int64_t position);
// Bits beyond the type's width are dropped.
void set_element_bits(const Literal& literal, int64_t position, uint64_t bits);

double element_value(const Literal& literal, int64_t position);
// A float is rounded to nearest. An integer is truncated and saturates, with NaN giving 0.
void set_element_value(const Literal& literal, int64_t position, double value);

// How many positions the functions above take.
inline int64_t part_count(const Shape& shape) {
  return shape.bytes() > 0 ? shape.bytes() / byte_width(part_type(shape.type)) : 0;
}

Literal scalar_literal(ElementType type, double value);

}  // namespace stretto
