#include "ir/canonical.h"

#include "base/error.h"

namespace stretto::canonical {
namespace {

ElementType unsigned_like(ElementType type) {
  return type == ElementType::kPred ? type : integer_type(bit_width(type), false);
}

// The operand's bits as unsigned integers; a complex number's parts lie along a new last dimension.
Value to_bits(Builder& builder, Value operand) {
  if (is_complex(operand->shape.type)) {
    const Dims dims = joined(operand->shape.dims, {1});
    operand = builder.concatenate({builder.reshape(builder.unary(Opcode::kReal, operand), dims),
                                   builder.reshape(builder.unary(Opcode::kImag, operand), dims)},
                                  operand->shape.rank());
  }
  return builder.bitcast(operand, unsigned_like(operand->shape.type));
}

Value from_bits(Builder& builder, Value bits, const Shape& result) {
  Value parts = builder.bitcast(bits, part_type(result.type));
  if (!is_complex(result.type)) return parts;
  const auto part = [&](int64_t index) {
    return builder.reshape(builder.slice_along(parts, result.rank(), index, index + 1), result.dims);
  };
  Value real = part(0);
  return builder.binary(Opcode::kComplex, real, part(1));
}

// 0, width, 2 * width, ... along the last dimension.
Value bit_offsets(Builder& builder, const Shape& shape, int width) {
  Value steps = builder.iota(shape, shape.rank() - 1);
  return builder.binary(Opcode::kMultiply, steps, builder.full(shape, width));
}

Value split_bits(Builder& builder, Value bits, ElementType narrow) {
  const Shape shape{bits->shape.type, joined(bits->shape.dims, {bit_width(bits->shape.type) / bit_width(narrow)})};
  Value repeated = builder.broadcast(bits, shape.dims, count_to(bits->shape.rank()));
  Value pieces = builder.binary(Opcode::kShiftRightLogical, repeated, bit_offsets(builder, shape, bit_width(narrow)));
  if (narrow == ElementType::kPred) pieces = builder.binary(Opcode::kAnd, pieces, builder.full(shape, 1));
  return builder.convert(pieces, narrow);
}

Value join_bits(Builder& builder, Value bits, const Shape& wide) {
  const int width = bit_width(bits->shape.type);
  const Shape shape{wide.type, joined(wide.dims, {bit_width(wide.type) / width})};
  Value pieces = builder.convert(builder.reshape(bits, shape.dims), wide.type);
  pieces = builder.binary(Opcode::kShiftLeft, pieces, bit_offsets(builder, shape, width));
  return builder.reduce(pieces, builder.full({wide.type}, 0), {wide.rank()}, Opcode::kOr);
}

// Each category holds the values of those below it, give or take rounding.
int category_of(ElementType type) {
  if (is_inexact(type)) return is_complex(type) ? 3 : 2;
  return is_integer(type) ? 1 : 0;
}

ElementType common_type(ElementType lhs, ElementType rhs) {
  if (lhs == rhs) return lhs;
  if (category_of(lhs) != category_of(rhs)) return category_of(lhs) > category_of(rhs) ? lhs : rhs;
  const int bits = std::max(bit_width(lhs), bit_width(rhs));
  if (is_integer(lhs) && is_signed(lhs) != is_signed(rhs)) return integer_type(std::min(2 * bits, 64), true);
  if (is_float(lhs) && bit_width(lhs) == bit_width(rhs)) return ElementType::kF32;
  return bit_width(lhs) == bits ? lhs : rhs;
}

// Converts both factors to one type, and returns the type in which to ask for the sum of their products.
ElementType unify_factors(Builder& builder, Value& lhs, Value& rhs, ElementType result) {
  ElementType type = common_type(lhs->shape.type, rhs->shape.type);
  if (category_of(result) > category_of(type)) type = result;
  lhs = builder.convert(lhs, type);
  rhs = builder.convert(rhs, type);
  return category_of(result) < category_of(type) ? type : result;
}

Value with_index_vector_last(Builder& builder, Value indices, Indexing& indexing, int64_t vector_dim) {
  const int64_t rank = indices->shape.rank();
  if (vector_dim < 0 || vector_dim > rank) {
    fail(ErrorCode::kInvalidArgument, "index_vector_dim {} does not fit {}", vector_dim, to_string(indices->shape));
  }
  if (vector_dim == rank) return builder.reshape(indices, joined(indices->shape.dims, {1}));
  for (int64_t& dim : indexing.indices_batching_dims) dim -= dim > vector_dim ? 1 : 0;
  return builder.transpose(indices, joined(other_dims(rank, {vector_dim}), {vector_dim}));
}

}  // namespace

Value broadcast(Builder& builder, Value operand, const Dims& result_dims, const Dims& placement) {
  const Dims& dims = operand->shape.dims;
  const auto is_outside = [&](int64_t dim) { return dim < 0 || dim >= std::ssize(result_dims); };
  if (placement.size() != dims.size() || std::any_of(placement.begin(), placement.end(), is_outside)) {
    fail(ErrorCode::kInvalidArgument, "the dimensions of a broadcast do not take {} to {}", to_string(operand->shape),
         to_string({operand->shape.type, result_dims}));
  }
  Dims kept;
  for (int64_t dim = 0; dim < std::ssize(dims); ++dim) {
    if (dims[dim] != 1 || result_dims[placement[dim]] == 1) kept.push_back(dim);
  }
  const Dims targets = pick(placement, kept);
  Dims order = count_to(std::ssize(kept));
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return targets[a] < targets[b]; });
  Value squeezed = builder.reshape(operand, pick(dims, kept));
  return builder.broadcast(builder.transpose(squeezed, order), result_dims, pick(targets, order));
}

Value elementwise(Builder& builder, Opcode opcode, Values operands, Attributes attributes) {
  const auto array = std::find_if(operands.begin(), operands.end(), [](Value x) { return x->shape.rank() > 0; });
  for (Value& operand : operands) {
    if (array != operands.end() && operand->shape.rank() == 0)
      operand = builder.broadcast(operand, (*array)->shape.dims);
  }
  return builder.make(opcode, std::move(operands), std::move(attributes));
}

Value bitcast(Builder& builder, Value operand, const Shape& result) {
  const Shape& from = operand->shape;
  if (from == result) return operand;
  // To HLO, a pred is a byte.
  if (from.dims == result.dims && byte_width(from.type) == 1 && byte_width(result.type) == 1) {
    if (from.type == ElementType::kPred)
      return builder.bitcast(builder.convert(operand, ElementType::kU8), result.type);
    if (result.type == ElementType::kPred) return builder.convert(to_bits(builder, operand), result.type);
  }
  const bool narrows = bit_width(from.type) > bit_width(result.type);
  const Shape& wide = narrows ? from : result;
  const Shape& narrow = narrows ? result : from;
  const int ratio = bit_width(narrow.type) == 0 ? 0 : bit_width(wide.type) / bit_width(narrow.type);
  if (ratio == 0 || narrow.dims != (ratio == 1 ? wide.dims : joined(wide.dims, {ratio}))) {
    fail(ErrorCode::kInvalidArgument, "cannot bitcast {} to {}", to_string(from), to_string(result));
  }
  if (ratio == 1 && !is_complex(from.type) && !is_complex(result.type)) return builder.bitcast(operand, result.type);

  const Shape target{unsigned_like(part_type(result.type)),
                     is_complex(result.type) ? joined(result.dims, {2}) : result.dims};
  Value bits = to_bits(builder, operand);
  if (bit_width(bits->shape.type) > bit_width(target.type)) bits = split_bits(builder, bits, target.type);
  if (bit_width(bits->shape.type) < bit_width(target.type)) bits = join_bits(builder, bits, target);
  return from_bits(builder, builder.reshape(bits, target.dims), result);
}

Value dot(Builder& builder, Value lhs, Value rhs, DotDims dims, ElementType result_type) {
  const ElementType sum_type = unify_factors(builder, lhs, rhs, result_type);
  return builder.convert(builder.dot(lhs, rhs, std::move(dims), sum_type), result_type);
}

Value convolution(Builder& builder, Value lhs, Value rhs, Convolution convolution, const Shape& result) {
  const Shape sums = result.with_type(unify_factors(builder, lhs, rhs, result.type));
  return builder.convert(builder.make(Opcode::kConvolution, sums, {lhs, rhs}, std::move(convolution)), result.type);
}

Value gather(Builder& builder, Value operand, Value indices, Indexing indexing, int64_t index_vector_dim) {
  indices = with_index_vector_last(builder, indices, indexing, index_vector_dim);
  return builder.make(Opcode::kGather, {operand, indices}, std::move(indexing));
}

Values scatter(Builder& builder, Values operands, Indexing indexing, int64_t index_vector_dim,
               const Computation& body) {
  const size_t count = body.results.size();
  if (operands.size() != 2 * count + 1) {
    fail(ErrorCode::kInvalidArgument, "a scatter of {} operands has a body of {} results", operands.size(), count);
  }
  for (size_t i = 0; i < count; ++i) {
    for (size_t position : {i, count + 1 + i}) {
      operands[position] = builder.convert(operands[position], body.results[i]->shape.type);
    }
  }
  operands[count] = with_index_vector_last(builder, operands[count], indexing, index_vector_dim);
  return builder.results(
      builder.make(Opcode::kScatter, std::move(operands), std::move(indexing), only_body(scalar_body(body))));
}

}  // namespace stretto::canonical
