#include "reference/array_function.h"
#include "reference/operations.h"
#include "reference/views.h"

namespace stretto::reference {
namespace {

Literal spread(const Literal& operand, const Dims& dims, const Dims& placement) {
  View view{dims, Dims(dims.size())};
  const Dims strides = row_major_strides(operand.shape().dims);
  for (size_t i = 0; i < placement.size(); ++i) view.strides[placement[i]] = strides[i];
  return materialized(operand, view);
}

}  // namespace

Literal iota(const Instruction& instruction) {
  const Shape& shape = instruction.shape;
  const int64_t length = shape.dims[instruction.position()];
  const Literal counts({ElementType::kS64, {length}}, count_to(length).data());
  return spread(converted(counts, shape.type), shape.dims, {instruction.position()});
}

Literal broadcast(const Instruction& instruction, const Literal& operand) {
  return spread(operand, instruction.shape.dims, instruction.dimensions());
}

Literal concatenate(const Instruction& instruction, const Literals& operands) {
  Literal result(instruction.shape);
  View place = View::dense(instruction.shape.dims);
  for (const Literal& operand : operands) {
    place.dims = operand.shape().dims;
    copy_view(operand, View::dense(place.dims), result, place);
    place.offset += place.dims[instruction.position()] * place.strides[instruction.position()];
  }
  return result;
}

Literal reverse(const Instruction& instruction, const Literal& operand) {
  View view = View::dense(operand.shape().dims);
  for (int64_t dim : instruction.dimensions()) view = view.reversed(dim);
  return materialized(operand, view);
}

Literal slice(const Instruction& instruction, const Literal& operand) {
  const auto& bounds = instruction.get<Slice>();
  View view{instruction.shape.dims, row_major_strides(operand.shape().dims)};
  for (size_t dim = 0; dim < view.dims.size(); ++dim) {
    view.offset += bounds.starts[dim] * view.strides[dim];
    view.strides[dim] *= bounds.strides[dim];
  }
  return materialized(operand, view);
}

}  // namespace stretto::reference
