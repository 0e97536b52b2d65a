#include "numerics/sum_order.h"
#include "passes/patterns.h"
#include "passes/simplify_rules.h"

namespace stretto {
namespace {

// A reduce in which each result has one term, in `terms`.
Values combine_with_init(Builder& builder, const Instruction& reduce, const Values& terms, Values inits) {
  for (Value& init : inits) init = builder.broadcast(init, terms[0]->shape.dims);
  if (tree_combiner(reduce.body()) != Opcode::kAdd) return map_body(builder, reduce.body(), joined(inits, terms));
  // The term first joins a lane that holds +0.
  const ElementType carried = accumulator_type(Opcode::kAdd, reduce.shape.type);
  Value term = builder.convert(terms[0], carried);
  Value lane = builder.binary(Opcode::kAdd, term, builder.full(term->shape, 0));
  return {builder.convert(builder.binary(Opcode::kAdd, lane, builder.convert(inits[0], carried)), reduce.shape.type)};
}

Replacement simplify_reduce(Builder& builder, const Instruction& reduce) {
  const Shape& input = reduce.operands[0]->shape;
  if (!has_unit_dim(input) && !reduce.dimensions().empty()) return std::nullopt;
  const auto first_init = reduce.operands.begin() + reduce.shape.result_count();
  Values terms(reduce.operands.begin(), first_init);
  const Values inits(first_init, reduce.operands.end());
  for (Value& term : terms) term = squeeze(builder, term);
  const Dims dims = renumbered(reduce.dimensions(), wide_dims(input));
  Values results = dims.empty() ? combine_with_init(builder, reduce, terms, inits)
                                : remake(builder, reduce, joined(terms, inits), Dimensions{dims});
  for (Value& result : results) result = builder.reshape(result, reduce.shape.result(0).dims);
  return results;
}

// One operand of a dot, with its dimension numbers.
struct Side {
  Value value;
  Dims batch, contracting;
};

bool drop_unit_dims(Builder& builder, Side& side) {
  if (!has_unit_dim(side.value->shape)) return false;
  const Dims kept = wide_dims(side.value->shape);
  side = {squeeze(builder, side.value), renumbered(side.batch, kept), renumbered(side.contracting, kept)};
  return true;
}

// The terms keep their order, as that is the order in which the contracting dimensions are listed.
bool absorb_transpose(Side& side) {
  if (!side.value->is(Opcode::kTranspose)) return false;
  const Dims& permutation = side.value->dimensions();
  const Dims free = pick(permutation, other_dims(side.value->shape.rank(), joined(side.batch, side.contracting)));
  if (!std::is_sorted(free.begin(), free.end())) return false;
  side = {side.value->operands[0], pick(permutation, side.batch), pick(permutation, side.contracting)};
  return true;
}

Value simplify_dot(Builder& builder, const Instruction& dot) {
  const DotDims& dims = dot.get<DotDims>();
  Side lhs{dot.operands[0], dims.lhs_batch, dims.lhs_contracting};
  Side rhs{dot.operands[1], dims.rhs_batch, dims.rhs_contracting};
  const bool lhs_changed = drop_unit_dims(builder, lhs) || absorb_transpose(lhs);
  const bool rhs_changed = drop_unit_dims(builder, rhs) || absorb_transpose(rhs);
  if (!lhs_changed && !rhs_changed) return nullptr;
  Value product =
      builder.dot(lhs.value, rhs.value, {lhs.batch, rhs.batch, lhs.contracting, rhs.contracting}, dot.shape.type);
  return builder.reshape(product, dot.shape.dims);
}

}  // namespace

Replacement simplify_reduction(Builder& builder, const Instruction& instruction) {
  if (instruction.is(Opcode::kReduce)) return simplify_reduce(builder, instruction);
  if (instruction.is(Opcode::kDot)) return replace_with(simplify_dot(builder, instruction));
  const bool one_term = instruction.shape.dims[instruction.get<Cumulative>().dim] == 1;
  return replace_with(one_term ? instruction.operands[0] : nullptr);
}

}  // namespace stretto
