// Shapes as HLO has them: tuples nest, and arrays have layouts.
#pragma once

#include "ir/hlo/scanner.h"
#include "ir/shape.h"

namespace stretto::hlo {

struct WrittenShape {
  Shape shape;
  std::vector<Dims> layouts;  // of each leaf, minor to major; empty for row-major
};

bool at_shape(Scanner scanner);
WrittenShape read_shape(Scanner& scanner);

inline Shape tuple_of(std::vector<Shape> parts) { return {ElementType::kTuple, {}, std::move(parts)}; }
// The arrays and tokens, depth first.
std::vector<Shape> leaves_of(const Shape& shape);
int64_t leaf_count(const Shape& shape);

struct LeafRange {
  int64_t first = 0;
  int64_t count = 0;
};
// Whether no part is a tuple.
bool is_flat(const Shape& shape);
// The leaves of the part that `path` leads to. Throws if there is none. If the shape is known to be flat, this takes
// constant time.
LeafRange find_part(const Shape& shape, const Dims& path, bool is_known_flat = false);

}  // namespace stretto::hlo
