#include "numerics/sum_order.h"
#include "passes/patterns.h"
#include "passes/simplify_rules.h"

namespace stretto {
namespace {

bool is_empty_value(Value value) { return is_empty(value->shape); }

// Empty arrays, or arrays of zero bits.
Values blank_results(Builder& builder, const Shape& shape) {
  Values results;
  for (int i = 0; i < shape.result_count(); ++i) {
    const Shape& result = shape.result(i);
    results.push_back(is_empty(result) ? builder.constant(Literal(result))
                                       : builder.broadcast(builder.constant(Literal(Shape{result.type})), result.dims));
  }
  return results;
}

// A reduce or reduce-window of nothing, or of padding alone.
Values reduce_nothing(Builder& builder, const Instruction& reduction) {
  Values totals(reduction.operands.begin() + reduction.shape.result_count(), reduction.operands.end());
  const std::optional<Opcode> combiner = tree_combiner(reduction.body());
  if (combiner == Opcode::kAdd) {
    // The lanes start at +0, which turns an initial -0 into +0.
    const ElementType type = reduction.shape.type;
    Value init = builder.convert(totals[0], accumulator_type(*combiner, type));
    totals = {builder.convert(builder.binary(Opcode::kAdd, init, builder.full(init->shape, 0)), type)};
  } else if (!combiner && reduction.is(Opcode::kReduceWindow)) {
    int64_t terms = 1;
    for (const WindowDim& dim : reduction.get<Window>().dims) terms *= dim.size;
    Values paddings;
    for (Value init : totals) paddings.push_back(builder.broadcast(init, {terms}));
    totals = builder.results(
        builder.make(Opcode::kReduce, joined(paddings, totals), Dimensions{{0}}, only_body(reduction.body().clone())));
  }
  for (Value& total : totals) total = builder.broadcast(total, reduction.shape.result(0).dims);
  return totals;
}

// Gives a gather or scatter whose index vectors have no components one that is 0, into a new dimension of extent 1.
Values with_one_index_component(Builder& builder, const Instruction& instruction) {
  const int count = instruction.shape.result_count();
  Values operands = instruction.operands;
  Indexing indexing = instruction.get<Indexing>();
  indexing.indexed_dims = {operands[0]->shape.rank()};
  indexing.collapsed_dims.push_back(operands[0]->shape.rank());
  if (instruction.is(Opcode::kGather)) indexing.slice_sizes.push_back(1);
  for (int i = 0; i < count; ++i) operands[i] = builder.reshape(operands[i], joined(operands[i]->shape.dims, {1}));
  Shape indices = operands[count]->shape;
  indices.dims.back() = 1;
  operands[count] = builder.full(indices, 0);
  Values results = remake(builder, instruction, std::move(operands), std::move(indexing));
  for (Value& result : results) result = builder.reshape(result, instruction.shape.result(0).dims);
  return results;
}

}  // namespace

bool touches_empty_array(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kConditional:
    case Opcode::kConstant:
    case Opcode::kCustomCall:
    case Opcode::kOptimizationBarrier:
    case Opcode::kRecv:
    case Opcode::kSend:
    case Opcode::kWhile:
      return false;
    default:
      return is_empty(instruction.shape) ||
             std::any_of(instruction.shape.parts.begin(), instruction.shape.parts.end(), is_empty) ||
             std::any_of(instruction.operands.begin(), instruction.operands.end(), is_empty_value);
  }
}

Replacement simplify_empty(Builder& builder, const Instruction& instruction) {
  Values operands = instruction.operands;
  const Shape& shape = instruction.shape;
  if (is_empty(shape.result(0))) return blank_results(builder, shape);
  switch (instruction.opcode) {
    case Opcode::kConcatenate:
      std::erase_if(operands, is_empty_value);
      return Values{builder.concatenate(std::move(operands), instruction.position())};
    case Opcode::kPad:
      return Values{builder.broadcast(operands[1], shape.dims)};
    case Opcode::kSelectAndScatter:
      return Values{builder.broadcast(operands[2], shape.dims)};
    case Opcode::kDynamicUpdateSlice:
      return Values{operands[0]};
    case Opcode::kRngBitGenerator:
      return Values{operands[0], builder.constant(Literal(shape.result(1)))};
    case Opcode::kReduce:
    case Opcode::kReduceWindow:
      return reduce_nothing(builder, instruction);
    case Opcode::kGather:
      return is_empty_value(operands[0]) ? blank_results(builder, shape)
                                         : with_one_index_component(builder, instruction);
    case Opcode::kScatter:
      if (!is_empty_value(operands.back())) return with_one_index_component(builder, instruction);
      operands.resize(shape.result_count());
      return operands;
    default:  // sums of no products
      return blank_results(builder, shape);
  }
}

}  // namespace stretto
