#include "ir/builder.h"

#include "base/error.h"
#include "ir/elements.h"
#include "ir/shape_inference.h"

namespace stretto {
namespace {

using Value = Builder::Value;

// `stated` holds what shape inference cannot know.
Value make_checked(Builder& builder, Instruction stated) {
  Shape shape = infer_shape(stated);
  return builder.make(stated.opcode, std::move(shape), std::move(stated.operands), std::move(stated.attributes),
                      std::move(stated.bodies));
}

bool is_zero(const Dims& amounts) { return std::count(amounts.begin(), amounts.end(), 0) == std::ssize(amounts); }

}  // namespace

Value Builder::make(Opcode opcode, Values operands, Attributes attributes, Bodies bodies) {
  return make_checked(*this, {opcode, {}, std::move(operands), std::move(attributes), std::move(bodies), {}, origin_});
}

Value Builder::make(Opcode opcode, Shape shape, Values operands, Attributes attributes, Bodies bodies) {
  return computation_.add(
      {opcode, std::move(shape), std::move(operands), std::move(attributes), std::move(bodies), {}, origin_});
}

Value Builder::result(Value instruction, int64_t index) {
  if (!instruction->shape.is_tuple() && index == 0) return instruction;
  return make(Opcode::kGetTupleElement, {instruction}, Position{index});
}

Builder::Values Builder::results(Value instruction) {
  Values values;
  for (int i = 0; i < instruction->shape.result_count(); ++i) values.push_back(result(instruction, i));
  return values;
}

Value Builder::constant(Literal literal) { return make(Opcode::kConstant, Values{}, std::move(literal)); }

Value Builder::full(const Shape& shape, double value) {
  return broadcast(constant(scalar_literal(shape.type, value)), shape.dims);
}

Value Builder::iota(const Shape& shape, int64_t dim) {
  return make_checked(*this, {Opcode::kIota, shape, {}, Position{dim}});
}

Value Builder::compare(Direction direction, Value lhs, Value rhs) {
  return make(Opcode::kCompare, {lhs, rhs}, Comparison{direction});
}

Value Builder::select(Value condition, Value on_true, Value on_false) {
  return make(Opcode::kSelect, {condition, on_true, on_false});
}

Value Builder::convert(Value operand, ElementType type) {
  if (operand->shape.type == type) return operand;
  return make_checked(*this, {Opcode::kConvert, {type}, {operand}});
}

Value Builder::bitcast(Value operand, ElementType type) {
  if (operand->shape.type == type) return operand;
  return make_checked(*this, {Opcode::kBitcastConvert, {type}, {operand}});
}

Value Builder::broadcast(Value operand, Dims result_dims, Dims placement) {
  if (result_dims == operand->shape.dims && (placement.empty() || placement == count_to(operand->shape.rank())))
    return operand;
  return make_checked(
      *this,
      {Opcode::kBroadcast, {operand->shape.type, std::move(result_dims)}, {operand}, Dimensions{std::move(placement)}});
}

Value Builder::reshape(Value operand, Dims result_dims) {
  if (result_dims == operand->shape.dims) return operand;
  return make_checked(*this, {Opcode::kReshape, {operand->shape.type, std::move(result_dims)}, {operand}});
}

Value Builder::transpose(Value operand, Dims permutation) {
  if (permutation == count_to(operand->shape.rank())) return operand;
  return make(Opcode::kTranspose, {operand}, Dimensions{std::move(permutation)});
}

Value Builder::slice(Value operand, Dims starts, Dims limits, Dims strides) {
  const Dims& dims = operand->shape.dims;
  if (strides.empty()) strides.assign(dims.size(), 1);
  Slice bounds{std::move(starts), std::move(limits), std::move(strides)};
  if (bounds == Slice{Dims(dims.size(), 0), dims, Dims(dims.size(), 1)}) return operand;
  return make(Opcode::kSlice, {operand}, std::move(bounds));
}

Value Builder::slice_along(Value operand, int64_t dim, int64_t start, int64_t limit) {
  if (dim < 0 || dim >= operand->shape.rank()) {
    fail(ErrorCode::kInvalidArgument, "slice: {} has no dimension {}", to_string(operand->shape), dim);
  }
  Dims starts(operand->shape.rank(), 0);
  Dims limits = operand->shape.dims;
  starts[dim] = start;
  limits[dim] = limit;
  return slice(operand, std::move(starts), std::move(limits));
}

Value Builder::pad(Value operand, Value filler, Padding padding) {
  if (padding.interior.empty()) padding.interior.assign(operand->shape.rank(), 0);
  if (is_zero(padding.low) && is_zero(padding.high) && is_zero(padding.interior)) return operand;
  return make(Opcode::kPad, {operand, filler}, std::move(padding));
}

Value Builder::concatenate(Values operands, int64_t dim) {
  if (operands.size() == 1) return operands[0];
  return make(Opcode::kConcatenate, std::move(operands), Position{dim});
}

Value Builder::dynamic_slice(Value operand, const Values& starts, Dims sizes) {
  return make_checked(*this,
                      {Opcode::kDynamicSlice, {operand->shape.type, std::move(sizes)}, joined({operand}, starts)});
}

Value Builder::dynamic_update_slice(Value operand, Value update, const Values& starts) {
  return make(Opcode::kDynamicUpdateSlice, joined({operand, update}, starts));
}

Value Builder::dot(Value lhs, Value rhs, DotDims dims, ElementType result_type) {
  return make_checked(*this, {Opcode::kDot, {result_type}, {lhs, rhs}, std::move(dims)});
}

Value Builder::reduce(Value operand, Value init, Dims dims, Opcode combiner) {
  return make(Opcode::kReduce, {operand, init}, Dimensions{std::move(dims)},
              only_body(binary_body(combiner, operand->shape.type)));
}

std::unique_ptr<Computation> binary_body(Opcode combiner, ElementType type) {
  auto body = std::make_unique<Computation>();
  body->name = name_of(combiner);
  Value lhs = body->add_parameter({type});
  Value rhs = body->add_parameter({type});
  body->results = {Builder(*body).binary(combiner, lhs, rhs)};
  return body;
}

Builder::Bodies only_body(std::unique_ptr<Computation> body) {
  Builder::Bodies bodies;
  bodies.push_back(std::move(body));
  return bodies;
}

}  // namespace stretto
