#include "passes/sparse_terms.h"

#include "numerics/sum_order.h"
#include "passes/patterns.h"
#include "passes/value_ranges.h"

namespace stretto {
namespace {

// A smaller array is added in a few vector operations.
constexpr int64_t kMinElements = 256;
// The array must be this many times the size of the update.
constexpr int64_t kMinSparsity = 4;

Value update_of(const Instruction& term) { return term.operands[term.is(Opcode::kScatter) ? 2 : 1]; }

// Whether each index has a batch element of its own, so that no two updates meet.
bool has_distinct_indices(const Instruction& scatter) {
  const Dims& dims = scatter.operands[1]->shape.dims;
  return product(dims) == dims.back() * product(pick(dims, scatter.get<Indexing>().indices_batching_dims));
}

// Whether the window is one element thick in every dimension along which it can move.
bool has_thin_window(const Instruction& term) {
  const Dims& sizes = update_of(term)->shape.dims;
  if (!term.is(Opcode::kScatter)) {
    return std::equal(sizes.begin(), sizes.end(), term.shape.dims.begin(),
                      [](int64_t size, int64_t extent) { return size == 1 || size == extent; });
  }
  const Indexing& indexing = term.get<Indexing>();
  if (indexing.indexed_dims.size() != 1) return false;
  const Dims spanned = other_dims(term.shape.rank(), joined(indexing.collapsed_dims, indexing.operand_batching_dims));
  const int64_t position = position_of(spanned, indexing.indexed_dims[0]);
  return position < 0 || sizes[indexing.window_dims[position]] == 1;
}

// Adds `update` to a window like that of `term`, at `place`.
Value add_at(Builder& builder, Value sum, const Instruction& term, const Values& place, Value update) {
  if (term.is(Opcode::kScatter)) {
    return builder.make(Opcode::kScatter, {sum, place[0], update}, term.attributes,
                        only_body(binary_body(Opcode::kAdd, sum->shape.type)));
  }
  Value window = builder.dynamic_slice(sum, place, update->shape.dims);
  return builder.dynamic_update_slice(sum, builder.binary(Opcode::kAdd, window, update), place);
}

// For each element of the update: whether it goes to the same element from `place` as from the term's own.
Value lands_alike(Builder& builder, const Instruction& term, const Values& place) {
  const Values own = place_of(term);
  const Shape& update = update_of(term)->shape;
  if (term.is(Opcode::kScatter)) {
    const Dims batch = other_dims(update.rank(), term.get<Indexing>().window_dims);
    Value same = builder.reshape(builder.compare(Direction::kEq, own[0], place[0]), pick(update.dims, batch));
    return builder.broadcast(same, update.dims, batch);
  }
  Value same = full_of_integer(builder, {ElementType::kPred}, 1);
  for (size_t dim = 0; dim < own.size(); ++dim) {
    const Shape& shape = own[dim]->shape;
    const auto last = std::min<WideInteger>(term.shape.dims[dim] - update.dims[dim], range_of_type(shape.type).high);
    const auto clamped = [&](Value start) {
      return builder.make(Opcode::kClamp, {full_of_integer(builder, shape, 0), start,
                                           full_of_integer(builder, shape, static_cast<int64_t>(last))});
    };
    Value start = clamped(own[dim]);
    same = builder.binary(Opcode::kAnd, same, builder.compare(Direction::kEq, start, clamped(place[dim])));
  }
  return builder.broadcast(same, update.dims);
}

}  // namespace

bool is_summing(const Instruction& scatter) { return tree_combiner(scatter.body()) == Opcode::kAdd; }

bool is_overwriting(const Instruction& scatter) { return scatter.body().results[0] == scatter.body().parameters[1]; }

bool is_sparse(Value value) {
  const bool is_scatter = value->is(Opcode::kScatter);
  if (!is_scatter && !value->is(Opcode::kDynamicUpdateSlice)) return false;
  const int64_t elements = value->shape.elements();
  return is_splat_of(value->operands[0], 0) &&
         elements >= std::max(kMinElements, kMinSparsity * update_of(*value)->shape.elements()) &&
         (!is_scatter || ((is_summing(*value) || is_overwriting(*value)) && has_distinct_indices(*value)));
}

Value add_into(Builder& builder, Value sum, const Instruction& term) {
  Value update = update_of(term);
  if (term.is(Opcode::kScatter) && is_summing(term)) {
    update = builder.binary(Opcode::kAdd, update, builder.full(update->shape, 0));
  }
  return add_at(builder, sum, term, place_of(term), update);
}

Values place_of(const Instruction& term) {
  if (term.is(Opcode::kScatter)) return {term.operands[1]};
  return {term.operands.begin() + 2, term.operands.end()};
}

bool have_like_windows(const Instruction& a, const Instruction& b) {
  const auto same_shape = [](Value x, Value y) { return x->shape == y->shape; };
  return a.opcode == b.opcode && a.attributes == b.attributes && has_thin_window(a) &&
         std::equal(a.operands.begin(), a.operands.end(), b.operands.begin(), same_shape);
}

Value clear_negative_zeros(Builder& builder, Value sum, const Instruction& term, const Values& place) {
  const Shape& shape = update_of(term)->shape;
  // Adding -0 changes nothing.
  Value zeros = builder.make(Opcode::kSelect,
                             {lands_alike(builder, term, place), builder.full(shape, -0.0), builder.full(shape, 0)});
  return add_at(builder, sum, term, place, zeros);
}

}  // namespace stretto
