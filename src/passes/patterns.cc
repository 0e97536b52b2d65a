#include "passes/patterns.h"

#include "ir/elements.h"
#include "passes/value_ranges.h"

namespace stretto {

const Literal* splat_of(const Instruction* value) {
  if (value->is(Opcode::kBroadcast)) value = value->operands[0];
  return value->is(Opcode::kConstant) && value->shape.elements() == 1 ? &value->literal() : nullptr;
}

std::optional<int64_t> integer_splat_of(const Instruction* value) {
  const Literal* splat = splat_of(value);
  if (splat == nullptr || is_inexact(value->shape.type)) return std::nullopt;
  return splat->integer_at(0);
}

std::optional<double> float_splat_of(const Instruction* value) {
  const Literal* splat = splat_of(value);
  if (splat == nullptr || !is_float(value->shape.type)) return std::nullopt;
  return element_value(*splat, 0);
}

bool is_splat_of(const Instruction* value, int number) {
  const std::optional<double> real = float_splat_of(value);
  if (!real) return integer_splat_of(value) == number;
  // Both -0 and, while flushing, a subnormal compare equal to zero.
  return *real == number && (number != 0 || element_bits(*splat_of(value), 0) == 0);
}

std::optional<int64_t> iota_dim_of(const Instruction* value) {
  if (value->is(Opcode::kIota)) return value->position();
  if (!value->is(Opcode::kBroadcast) || !value->operands[0]->is(Opcode::kIota)) return std::nullopt;
  return value->dimensions()[value->operands[0]->position()];
}

Dims wide_dims(const Shape& shape) {
  Dims dims;
  for (int64_t dim = 0; dim < shape.rank(); ++dim) {
    if (shape.dims[dim] != 1) dims.push_back(dim);
  }
  return dims;
}

Dims renumbered(const Dims& dims, const Dims& kept) {
  Dims positions;
  for (int64_t dim : dims) {
    if (const int64_t position = position_of(kept, dim); position >= 0) positions.push_back(position);
  }
  return positions;
}

std::optional<Dims> constant_starts(const Values& starts, const Dims& extents, const Dims& sizes) {
  Dims clamped;
  for (size_t dim = 0; dim < starts.size(); ++dim) {
    const int64_t last = extents[dim] - sizes[dim];
    const std::optional<WideInteger> start = last == 0 ? 0 : constant_integer(*starts[dim]);
    if (!start) return std::nullopt;
    clamped.push_back(static_cast<int64_t>(std::clamp<WideInteger>(*start, 0, last)));
  }
  return clamped;
}

Value squeeze(Builder& builder, Value value) {
  return builder.reshape(value, pick(value->shape.dims, wide_dims(value->shape)));
}

Value full_of_integer(Builder& builder, const Shape& shape, int64_t number) {
  const Literal scalar(Shape{shape.type});
  set_element_bits(scalar, 0, static_cast<uint64_t>(number));
  return builder.broadcast(builder.constant(scalar), shape.dims);
}

Value repeat_on(Builder& builder, const Instruction& model, Values operands, Dims dims) {
  return builder.make(model.opcode, Shape{model.shape.type, std::move(dims)}, std::move(operands), model.attributes);
}

Values remake(Builder& builder, const Instruction& model, Values operands, Attributes attributes) {
  Builder::Bodies bodies;
  for (const auto& body : model.bodies) bodies.push_back(body->clone());
  return builder.results(builder.make(model.opcode, std::move(operands), std::move(attributes), std::move(bodies)));
}

Values map_body(Builder& builder, const Computation& body, const Values& arguments) {
  const Dims& dims = arguments[0]->shape.dims;
  Values mapped;
  const auto mapped_of = [&](Values values) {
    for (Value& value : values) value = mapped[value->id];
    return values;
  };
  for (const auto& instruction : body.instructions()) {
    if (instruction->is(Opcode::kParameter)) {
      mapped.push_back(arguments[instruction->position()]);
    } else if (instruction->is(Opcode::kConstant)) {
      mapped.push_back(builder.broadcast(builder.constant(instruction->literal()), dims));
    } else {
      mapped.push_back(repeat_on(builder, *instruction, mapped_of(instruction->operands), dims));
    }
  }
  return mapped_of(body.results);
}

Value add_state(Instruction& loop, Value initial) {
  loop.operands.push_back(initial);
  loop.body(0).add_parameter(initial->shape);
  return loop.body(1).add_parameter(initial->shape);
}

void put_parameters_first(Computation& body) {
  Values order = body.parameters;
  for (const auto& instruction : body.instructions()) {
    if (!instruction->is(Opcode::kParameter)) order.push_back(instruction.get());
  }
  body.reorder(order);
}

}  // namespace stretto
