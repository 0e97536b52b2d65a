#include "passes/patterns.h"
#include "passes/simplify_rules.h"

namespace stretto {
namespace {

Value simplify_constant(Builder& builder, const Instruction& constant) {
  const Literal& literal = constant.literal();
  if (constant.shape.elements() <= 1 || !literal.is_splat()) return nullptr;
  return builder.broadcast(builder.constant(Literal(Shape{constant.shape.type}, literal.data())), constant.shape.dims);
}

Value simplify_iota(Builder& builder, const Instruction& iota) {
  const Shape& shape = iota.shape;
  const int64_t extent = shape.dims[iota.position()];
  if (extent == 1 && has_range(shape.type)) return full_of_integer(builder, shape, 0);
  if (shape.rank() == 1) return nullptr;
  return builder.broadcast(builder.iota({shape.type, {extent}}, 0), shape.dims, {iota.position()});
}

Value simplify_broadcast(Builder& builder, const Instruction& broadcast) {
  Value operand = broadcast.operands[0];
  const Dims& dims = broadcast.shape.dims;
  const Dims& placement = broadcast.dimensions();
  if (operand->shape.elements() == broadcast.shape.elements()) return builder.reshape(operand, dims);
  if (has_unit_dim(operand->shape)) {
    return builder.broadcast(squeeze(builder, operand), dims, pick(placement, wide_dims(operand->shape)));
  }
  if (!operand->is(Opcode::kBroadcast)) return nullptr;
  return builder.broadcast(operand->operands[0], dims, pick(placement, operand->dimensions()));
}

// Where a reshape from `from` to `to` puts each of `dims`, if it leaves them all whole.
std::optional<Dims> whole_dims_after_reshape(const Dims& from, const Dims& to, const Dims& dims) {
  const Dims from_strides = row_major_strides(from);
  const Dims to_strides = row_major_strides(to);
  Dims places;
  for (int64_t dim : dims) {
    int64_t place = 0;
    while (place < std::ssize(to) && (to[place] != from[dim] || to_strides[place] != from_strides[dim])) ++place;
    if (place == std::ssize(to)) return std::nullopt;
    places.push_back(place);
  }
  return places;
}

Value simplify_reshape(Builder& builder, const Instruction& reshape) {
  Value operand = reshape.operands[0];
  const Dims& dims = reshape.shape.dims;
  if (operand->shape.dims == dims) return operand;
  if (operand->is(Opcode::kReshape)) return builder.reshape(operand->operands[0], dims);
  if (operand->is(Opcode::kConstant)) return builder.constant(operand->literal().reshaped(reshape.shape));
  if (!operand->is(Opcode::kBroadcast)) return nullptr;
  const std::optional<Dims> placement = whole_dims_after_reshape(operand->shape.dims, dims, operand->dimensions());
  return placement ? builder.broadcast(operand->operands[0], dims, *placement) : nullptr;
}

Value simplify_transpose(Builder& builder, const Instruction& transpose) {
  Value operand = transpose.operands[0];
  const Dims& permutation = transpose.dimensions();
  if (std::is_sorted(permutation.begin(), permutation.end())) return operand;
  if (has_unit_dim(operand->shape)) {
    Value squeezed = builder.transpose(squeeze(builder, operand), renumbered(permutation, wide_dims(operand->shape)));
    return builder.reshape(squeezed, transpose.shape.dims);
  }
  if (operand->is(Opcode::kTranspose)) {
    return builder.transpose(operand->operands[0], pick(operand->dimensions(), permutation));
  }
  if (!operand->is(Opcode::kBroadcast)) return nullptr;
  Dims placement = pick(inverse_permutation(permutation), operand->dimensions());
  std::sort(placement.begin(), placement.end());
  Value source = builder.transpose(operand->operands[0], renumbered(permutation, operand->dimensions()));
  return builder.broadcast(source, transpose.shape.dims, std::move(placement));
}

Value reversed(Builder& builder, Value operand, Dims dims) {
  return dims.empty() ? operand : builder.make(Opcode::kReverse, {operand}, Dimensions{std::move(dims)});
}

Value simplify_reverse(Builder& builder, const Instruction& reverse) {
  Value operand = reverse.operands[0];
  if (operand->is(Opcode::kBroadcast)) {
    Value source = reversed(builder, operand->operands[0], renumbered(reverse.dimensions(), operand->dimensions()));
    return builder.broadcast(source, reverse.shape.dims, operand->dimensions());
  }
  const bool twice = operand->is(Opcode::kReverse);
  Dims dims = wide_dims(reverse.shape);
  std::erase_if(dims, [&](int64_t dim) {
    return contains(reverse.dimensions(), dim) == (twice && contains(operand->dimensions(), dim));
  });
  if (twice) return reversed(builder, operand->operands[0], std::move(dims));
  return dims.empty() || dims != reverse.dimensions() ? reversed(builder, operand, std::move(dims)) : nullptr;
}

}  // namespace

Value simplify_view(Builder& builder, const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kConstant:
      return simplify_constant(builder, instruction);
    case Opcode::kIota:
      return simplify_iota(builder, instruction);
    case Opcode::kBroadcast:
      return simplify_broadcast(builder, instruction);
    case Opcode::kReshape:
      return simplify_reshape(builder, instruction);
    case Opcode::kTranspose:
      return simplify_transpose(builder, instruction);
    default:
      return simplify_reverse(builder, instruction);
  }
}

}  // namespace stretto
