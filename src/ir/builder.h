// Appends instructions to a computation and infers their shapes. A misuse throws INVALID_ARGUMENT.
#pragma once

#include "ir/graph.h"

namespace stretto {

class Builder {
 public:
  using Value = Instruction*;
  using Values = std::vector<Instruction*>;
  using Bodies = std::vector<std::unique_ptr<Computation>>;

  // New instructions take their origin from `source`.
  explicit Builder(Computation& computation, const Instruction* source = nullptr)
      : computation_(computation), origin_(source != nullptr ? source->origin : nullptr) {}

  Computation& computation() const { return computation_; }

  // For operations whose shape follows from the rest.
  Value make(Opcode opcode, Values operands, Attributes attributes = {}, Bodies bodies = {});
  // For any operation. Nothing is checked.
  Value make(Opcode opcode, Shape shape, Values operands, Attributes attributes = {}, Bodies bodies = {});
  // A get-tuple-element, or `instruction` itself if it has one result.
  Value result(Value instruction, int64_t index);
  Values results(Value instruction);

  Value constant(Literal literal);
  // An array full of `value`, for any type that holds it exactly.
  Value full(const Shape& shape, double value);
  Value iota(const Shape& shape, int64_t dim);

  Value unary(Opcode opcode, Value operand) { return make(opcode, {operand}); }
  Value binary(Opcode opcode, Value lhs, Value rhs) { return make(opcode, {lhs, rhs}); }
  Value compare(Direction direction, Value lhs, Value rhs);
  Value select(Value condition, Value on_true, Value on_false);

  // These return their operand if they would not change it.
  Value convert(Value operand, ElementType type);
  Value bitcast(Value operand, ElementType type);
  Value broadcast(Value operand, Dims result_dims, Dims placement = {});
  Value reshape(Value operand, Dims result_dims);
  Value transpose(Value operand, Dims permutation);
  Value slice(Value operand, Dims starts, Dims limits, Dims strides = {});
  Value slice_along(Value operand, int64_t dim, int64_t start, int64_t limit);
  Value pad(Value operand, Value filler, Padding padding);
  Value concatenate(Values operands, int64_t dim);

  Value dynamic_slice(Value operand, const Values& starts, Dims sizes);
  Value dynamic_update_slice(Value operand, Value update, const Values& starts);
  Value dot(Value lhs, Value rhs, DotDims dims, ElementType result_type);
  Value reduce(Value operand, Value init, Dims dims, Opcode combiner);

 private:
  Computation& computation_;
  std::shared_ptr<const Origin> origin_;
};

// (a, b) -> combiner(a, b), on scalars.
std::unique_ptr<Computation> binary_body(Opcode combiner, ElementType type);
Builder::Bodies only_body(std::unique_ptr<Computation> body);

}  // namespace stretto
