#include "numerics/sum_order.h"
#include "passes/expand_rules.h"
#include "passes/patterns.h"

namespace stretto {
namespace {

// The body's operation as one that back ends scan with.
std::optional<Opcode> library_combiner(const Instruction& cumulative) {
  const std::optional<Opcode> combiner = tree_combiner(cumulative.body());
  if (combiner == Opcode::kMaximum || combiner == Opcode::kMinimum) return combiner;
  if (cumulative.shape.type != ElementType::kPred) {
    return combiner == Opcode::kAdd || combiner == Opcode::kMultiply ? combiner : std::nullopt;
  }
  if (combiner == Opcode::kOr) return Opcode::kMaximum;
  if (combiner == Opcode::kAnd) return Opcode::kMinimum;
  return std::nullopt;
}

// The state of the loop is a count of the steps made, the latest total, and the array, which is scanned in place.
Builder::Bodies scan_loop_bodies(const Instruction& cumulative, const Values& state) {
  const auto& [dim, reverse] = cumulative.get<Cumulative>();
  const int64_t length = cumulative.shape.dims[dim];
  Builder::Bodies bodies;
  for (int i = 0; i < 2; ++i) {
    bodies.push_back(std::make_unique<Computation>());
    for (Value value : state) bodies[i]->add_parameter(value->shape);
  }
  const Shape& counter = state[0]->shape;
  Builder test(*bodies[0], &cumulative);
  bodies[0]->results = {test.compare(Direction::kLt, bodies[0]->parameters[0], full_of_integer(test, counter, length))};

  Builder step(*bodies[1], &cumulative);
  const Values& before = bodies[1]->parameters;
  Values starts(cumulative.shape.rank(), full_of_integer(step, counter, 0));
  starts[dim] = before[0];
  if (reverse) starts[dim] = step.binary(Opcode::kSubtract, full_of_integer(step, counter, length - 1), before[0]);
  Value terms = step.dynamic_slice(before[2], starts, before[1]->shape.dims);
  Value total = map_body(step, cumulative.body(), {before[1], terms})[0];
  bodies[1]->results = {step.binary(Opcode::kAdd, before[0], full_of_integer(step, counter, 1)), total,
                        step.dynamic_update_slice(before[2], total, starts)};
  return bodies;
}

Value scan_by_loop(Builder& builder, const Instruction& cumulative) {
  const auto& [dim, reverse] = cumulative.get<Cumulative>();
  Value operand = cumulative.operands[0];
  const int64_t first = reverse ? operand->shape.dims[dim] - 1 : 0;
  const Values state = {full_of_integer(builder, {ElementType::kS64}, 1),
                        builder.slice_along(operand, dim, first, first + 1), operand};
  return builder.result(builder.make(Opcode::kWhile, state, {}, scan_loop_bodies(cumulative, state)), 2);
}

}  // namespace

Value expand_cumulative(Builder& builder, const Instruction& cumulative) {
  const std::optional<Opcode> combiner = library_combiner(cumulative);
  if (!combiner) return scan_by_loop(builder, cumulative);
  Value operand = cumulative.operands[0];
  const ElementType type = operand->shape.type;
  const auto scan = [&](Value terms) {
    return builder.make(Opcode::kCumulative, {terms}, cumulative.attributes,
                        only_body(binary_body(*combiner, terms->shape.type)));
  };
  if (is_complex(type)) {
    return builder.make(Opcode::kComplex,
                        {scan(builder.unary(Opcode::kReal, operand)), scan(builder.unary(Opcode::kImag, operand))});
  }
  if (bit_width(type) >= 32) return nullptr;
  return builder.convert(scan(builder.convert(operand, is_float(type) ? ElementType::kF32 : ElementType::kS32)), type);
}

}  // namespace stretto
