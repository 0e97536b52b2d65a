#include "ir/shape_rules.h"

namespace stretto::shape_rules {

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "a size overflows 64 bits");
  return sum;
}

int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t result = 0;
  require(!__builtin_mul_overflow(a, b, &result), "a size overflows 64 bits");
  return result;
}

int64_t padded_extent(int64_t extent, int64_t low, int64_t high, int64_t interior) {
  const int64_t holes = checked_multiply(std::max<int64_t>(extent - 1, 0), interior);
  return checked_add(checked_add(checked_add(extent, holes), low), high);
}

const Shape& array_operand(const Instruction& instruction, size_t index) {
  require(index < instruction.operands.size(), "operand {} is missing", index);
  const Shape& shape = instruction.operands[index]->shape;
  require(kind_of(shape.type) != TypeKind::kOther, "operand {} is a {}, not an array", index, name_of(shape.type));
  return shape;
}

const Shape& stated_array(const Instruction& instruction) {
  require(kind_of(instruction.shape.type) != TypeKind::kOther, "its result must be an array");
  check_shape(instruction.shape);
  return instruction.shape;
}

void require_shape(const Shape& actual, const Shape& expected, std::string_view what) {
  if (actual == expected) return;
  fail(ErrorCode::kInvalidArgument, "{} must be {}, not {}", what, to_string(expected), to_string(actual));
}

void require_count(size_t actual, size_t expected, std::string_view what) {
  require(actual == expected, "the number of {} must be {}, not {}", what, expected, actual);
}

void require_dims(const Dims& dims, int64_t rank, std::string_view what) {
  std::vector<bool> seen(rank);
  for (int64_t dim : dims) {
    require(dim >= 0 && dim < rank, "{}: {} is out of range for rank {}", what, dim, rank);
    require(!seen[dim], "{}: {} is repeated", what, dim);
    seen[dim] = true;
  }
}

void require_ascending_dims(const Dims& dims, int64_t rank, std::string_view what) {
  require_dims(dims, rank, what);
  require(std::is_sorted(dims.begin(), dims.end()), "{} must ascend", what);
}

void require_signature(const Computation& body, const Shapes& parameters, const Shapes& results) {
  require(!contains(body.parameters, nullptr), "a body lacks one of its parameters");
  const auto tuple = [](Shapes parts) { return Shape{ElementType::kTuple, {}, std::move(parts)}; };
  require_shape(tuple(shapes_of(body.parameters)), tuple(parameters), "the parameters of its body");
  require_shape(tuple(shapes_of(body.results)), tuple(results), "the results of its body");
}

}  // namespace stretto::shape_rules
