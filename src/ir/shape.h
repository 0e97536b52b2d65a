#pragma once

#include <string>
#include <vector>

#include "base/integers.h"
#include "ir/element_type.h"

namespace stretto {

// A dense row-major array, a token, or the flat tuple of an operation's several results.
struct Shape {
  ElementType type = ElementType::kTuple;
  Dims dims;
  std::vector<Shape> parts;  // of a tuple

  static Shape token() { return {ElementType::kToken}; }
  // One result is itself; any other number of them is a tuple.
  static Shape of_results(std::vector<Shape> results);

  bool is_tuple() const { return type == ElementType::kTuple; }
  bool is_token() const { return type == ElementType::kToken; }
  int64_t rank() const { return static_cast<int64_t>(dims.size()); }
  int64_t elements() const { return product(dims); }
  int64_t bytes() const { return elements() * byte_width(type); }
  int result_count() const { return is_tuple() ? static_cast<int>(parts.size()) : 1; }
  const Shape& result(int64_t index) const { return is_tuple() ? parts[index] : *this; }
  Shape with_type(ElementType other) const { return {other, dims}; }

  bool operator==(const Shape& other) const;
};

// As in HLO text, without a layout: f32[2,3].
std::string to_string(const Shape& shape);

}  // namespace stretto
