// What the files of shape inference share. Others use `shape_inference.h`.
#pragma once

#include "base/error.h"
#include "ir/shape_inference.h"

namespace stretto::shape_rules {

using Shapes = std::vector<Shape>;

template <typename... Args>
void require(bool condition, fmt::format_string<const Args&...> format, const Args&... args) {
  if (!condition) fail(ErrorCode::kInvalidArgument, format, args...);
}

template <typename T>
const T& attributes_of(const Instruction& instruction) {
  require(std::holds_alternative<T>(instruction.attributes), "its attributes are missing");
  return instruction.get<T>();
}

int64_t checked_add(int64_t a, int64_t b);
int64_t checked_multiply(int64_t a, int64_t b);
// The extent once `interior` elements are put between neighbours and `low` and `high` at the ends. May be negative.
int64_t padded_extent(int64_t extent, int64_t low, int64_t high, int64_t interior);

// The shape of an operand, which must be there and be an array.
const Shape& array_operand(const Instruction& instruction, size_t index);
// The instruction's own shape, which must be an array.
const Shape& stated_array(const Instruction& instruction);

void require_shape(const Shape& actual, const Shape& expected, std::string_view what);
void require_count(size_t actual, size_t expected, std::string_view what);
// Each is below `rank`, and none repeats.
void require_dims(const Dims& dims, int64_t rank, std::string_view what);
void require_ascending_dims(const Dims& dims, int64_t rank, std::string_view what);
void require_signature(const Computation& body, const Shapes& parameters, const Shapes& results);

// In shape_rules_movement.cc.
Shape broadcast(const Instruction& instruction);
Shape concatenate(const Instruction& instruction);
Shape dynamic_slice(const Instruction& instruction);
Shape dynamic_update_slice(const Instruction& instruction);
Shape gather(const Instruction& instruction);
Shape pad(const Instruction& instruction);
Shape reshape(const Instruction& instruction);
Shape reverse(const Instruction& instruction);
Shape scatter(const Instruction& instruction);
Shape slice(const Instruction& instruction);
Shape transpose(const Instruction& instruction);

// In shape_rules_arithmetic.cc.
Shape cholesky(const Instruction& instruction);
Shape convolution(const Instruction& instruction);
Shape cumulative(const Instruction& instruction);
Shape dot(const Instruction& instruction);
Shape elementwise(const Instruction& instruction);
Shape fft(const Instruction& instruction);
Shape reduction(const Instruction& instruction);
Shape select_and_scatter(const Instruction& instruction);
Shape sort(const Instruction& instruction);
Shape top_k(const Instruction& instruction);
Shape triangular_solve(const Instruction& instruction);

// In shape_rules_devices.cc.
Shape collective(const Instruction& instruction);
Shape manual(const Instruction& instruction);
Shape sharding_constraint(const Instruction& instruction);

}  // namespace stretto::shape_rules
