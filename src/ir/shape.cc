#include "ir/shape.h"

namespace stretto {

Shape Shape::of_results(std::vector<Shape> results) {
  if (results.size() == 1) return std::move(results[0]);
  return {ElementType::kTuple, {}, std::move(results)};
}

bool Shape::operator==(const Shape& other) const {
  return type == other.type && dims == other.dims && parts == other.parts;
}

std::string to_string(const Shape& shape) {
  std::string items;
  for (const Shape& part : shape.parts) items += (items.empty() ? "" : ", ") + to_string(part);
  for (int64_t dim : shape.dims) items += (items.empty() ? "" : ",") + std::to_string(dim);
  return shape.is_tuple() ? "(" + items + ")" : std::string(name_of(shape.type)) + "[" + items + "]";
}

}  // namespace stretto
