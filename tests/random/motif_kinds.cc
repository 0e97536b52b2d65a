// Groups of operations that real programs are full of, and that a compiler treats as a whole.
#include <cmath>
#include <limits>

#include "random/kinds.h"

namespace stretto::random {
namespace {

using enum Opcode;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

int64_t mostly_last_dim(Random& random, Value value) {
  return random.percent(70) ? value->shape.rank() - 1 : random.below(value->shape.rank());
}

Value reduce_along(Scope& scope, Value value, int64_t dim, Opcode combiner) {
  return scope.reduce(value, scope.full({value->shape.type}, combiner == kMaximum ? -kInfinity : 0), {dim}, combiner);
}

// Undoes the reduction of `dim`. JAX's keepdims goes by way of a dimension of one.
Value spread_along(Scope& scope, Value value, int64_t dim, const Dims& dims) {
  if (scope.random.percent(30)) {
    Dims kept = dims;
    kept[dim] = 1;
    value = scope.reshape(scope.reshape(value, kept), value->shape.dims);
  }
  return scope.broadcast(value, dims, other_dims(std::ssize(dims), {dim}));
}

// Values inside a motif sometimes have other readers, as they do in a backward pass.
Value perhaps_shared(Scope& scope, Value value) {
  if (scope.random.percent(15)) scope.offer(value);
  return value;
}

Value softmax_along(Scope& scope, Value value, int64_t dim) {
  const Dims& dims = value->shape.dims;
  Value greatest = perhaps_shared(scope, reduce_along(scope, value, dim, kMaximum));
  Value shifted = scope.binary(kSubtract, value, spread_along(scope, greatest, dim, dims));
  Value powers = perhaps_shared(scope, scope.unary(kExp, shifted));
  Value total = perhaps_shared(scope, reduce_along(scope, powers, dim, kAdd));
  if (scope.random.percent(25)) {
    return scope.binary(kSubtract, shifted, spread_along(scope, scope.unary(kLog, total), dim, dims));
  }
  return scope.binary(kDivide, powers, spread_along(scope, total, dim, dims));
}

Values softmax(Scope& scope) {
  Value value = scope.any_float(1);
  return {softmax_along(scope, value, mostly_last_dim(scope.random, value))};
}

Values layer_norm(Scope& scope) {
  Value value = scope.any_float(1);
  const Shape& shape = value->shape;
  const int64_t dim = mostly_last_dim(scope.random, value);
  const auto mean = [&](Value terms) {
    const auto count = static_cast<double>(shape.dims[dim]);
    return perhaps_shared(scope, scope.with_number(kDivide, reduce_along(scope, terms, dim, kAdd), count));
  };
  Value centred = scope.binary(kSubtract, value, spread_along(scope, mean(value), dim, shape.dims));
  Value variance = mean(scope.binary(kMultiply, centred, perhaps_shared(scope, centred)));
  Value scale = scope.unary(kRsqrt, scope.with_number(kAdd, variance, 1e-3));
  Value normal = scope.binary(kMultiply, centred, spread_along(scope, scale, dim, shape.dims));
  Value gain = scope.broadcast(scope.fresh({shape.type, {shape.dims[dim]}}), shape.dims, {dim});
  return {scope.binary(kMultiply, normal, gain)};
}

Values attention(Scope& scope) {
  Random& random = scope.random;
  const int64_t heads = std::min<int64_t>(random.between(1, 4), scope.setting.elements / 4);
  const auto side = static_cast<int64_t>(std::sqrt(scope.setting.elements / heads / scope.runs));
  const int64_t queries = random_extent(random, side);
  const int64_t keys = random.percent(50) ? queries : random_extent(random, 2 * side);
  const int64_t width = random_extent(random, std::min<int64_t>(side, 64));
  const ElementType type = scope.some_float_type();
  const int64_t head_dim = random.below(2);
  const auto operand = [&](int64_t length) {
    return scope.like({type, head_dim == 0 ? Dims{heads, length, width} : Dims{length, heads, width}});
  };
  Value scores = scope.dot(operand(queries), operand(keys), {{head_dim}, {head_dim}, {2}, {2}}, type);
  scores = scope.with_number(kMultiply, scores, 1 / std::sqrt(static_cast<double>(width)));
  if (random.percent(50)) {
    const Shape square{ElementType::kS32, {queries, keys}};
    Value causal = scope.compare(Direction::kGe, scope.iota(square, 0), scope.iota(square, 1));
    Value mask = scope.broadcast(causal, scores->shape.dims, {1, 2});
    scores = scope.select(mask, scores, scope.full(scores->shape, random.one_of({-kInfinity, -1e4})));
  }
  Value shares = perhaps_shared(scope, softmax_along(scope, scores, 2));
  return {scope.dot(shares, operand(keys), {{0}, {head_dim}, {2}, {1 - head_dim}}, type)};
}

// The neighbour `by` along `dim`, where the array wraps round or has zeros beyond it.
Value shifted(Scope& scope, Value value, int64_t dim, int64_t by, bool wraps) {
  const int64_t extent = value->shape.dims[dim];
  if (wraps) {
    const int64_t cut = (by % extent + extent) % extent;
    return scope.concatenate({scope.slice_along(value, dim, cut, extent), scope.slice_along(value, dim, 0, cut)}, dim);
  }
  Padding padding{Dims(value->shape.rank()), Dims(value->shape.rank())};
  padding.low[dim] = padding.high[dim] = std::abs(by);
  Value padded = scope.pad(value, scope.full({value->shape.type}, 0), padding);
  return scope.slice_along(padded, dim, std::abs(by) + by, std::abs(by) + by + extent);
}

Values stencil(Scope& scope) {
  Random& random = scope.random;
  Value value = scope.any_float(1);
  if (value->shape.elements() == 0) return {};
  const bool wraps = random.percent(50);
  const Dims dims = random.subset(value->shape.rank(), random.between(1, 2));
  for (int64_t steps = random.one_of({1, 1, 2}); steps > 0; --steps) {
    Value total = value;
    for (int64_t dim : dims) {
      for (int64_t by : {-1, random.one_of({1, 1, 2})}) {
        total = scope.binary(kAdd, total, shifted(scope, value, dim, by, wraps));
      }
    }
    value = scope.with_number(kMultiply, total, 0.25);
  }
  return {value};
}

// Forces between all pairs of N points in a few dimensions.
Values all_pairs(Scope& scope) {
  const int64_t axes = scope.random.between(2, 4);
  const int64_t points = random_extent(scope.random, static_cast<int64_t>(std::sqrt(scope.setting.elements / 2)));
  Value positions = scope.like({scope.some_float_type(), {points, axes}});
  const Dims dims = {points, points, axes};
  Value gaps =
      scope.binary(kSubtract, scope.broadcast(positions, dims, {0, 2}), scope.broadcast(positions, dims, {1, 2}));
  Value squares = perhaps_shared(scope, reduce_along(scope, scope.binary(kMultiply, gaps, gaps), 2, kAdd));
  Value strengths = scope.unary(kRsqrt, scope.with_number(kAdd, squares, 0.5));
  return {reduce_along(scope, scope.binary(kMultiply, gaps, spread_along(scope, strengths, 2, dims)), 1, kAdd)};
}

// Picks one element of each row by comparing labels with an iota.
Values one_hot(Scope& scope) {
  Value value = scope.any_float(1);
  const Shape positions = value->shape.with_type(ElementType::kS32);
  const int64_t dim = mostly_last_dim(scope.random, value);
  const Dims rows = pick(positions.dims, other_dims(positions.rank(), {dim}));
  Value labels = spread_along(scope, scope.indices({positions.type, rows}, positions.dims[dim]), dim, positions.dims);
  Value mask = scope.convert(scope.compare(Direction::kEq, labels, scope.iota(positions, dim)), value->shape.type);
  return {reduce_along(scope, scope.binary(kMultiply, value, mask), dim, kAdd)};
}

// Several results of one shape that share their work, as in an optimiser's step.
Values moving_averages(Scope& scope) {
  Value gradient = scope.any_float();
  const auto blended = [&](Value term) {
    Value old = scope.with_number(kMultiply, scope.fresh(gradient->shape), 0.9);
    return scope.binary(kAdd, old, scope.with_number(kMultiply, term, 0.1));
  };
  Value mean = blended(gradient);
  Value square = blended(scope.binary(kMultiply, gradient, gradient));
  Value step = scope.binary(kDivide, mean, scope.with_number(kAdd, scope.unary(kAbs, square), 1));
  return {scope.unary(kCopy, mean), square, scope.binary(kSubtract, scope.fresh(gradient->shape), step)};
}

Values roll(Scope& scope) {
  Value value = scope.any(1);
  const int64_t dim = mostly_last_dim(scope.random, value);
  const int64_t extent = value->shape.dims[dim];
  if (extent < 2) return {};
  const int64_t shift = scope.random.between(1, std::min<int64_t>(3, extent - 1));
  const int64_t cut = scope.random.percent(50) ? shift : extent - shift;
  return {scope.concatenate({scope.slice_along(value, dim, cut, extent), scope.slice_along(value, dim, 0, cut)}, dim)};
}

// A few arrays become the short last dimension of one.
Values stack(Scope& scope) {
  Value first = scope.any();
  const Dims& dims = first->shape.dims;
  const int64_t count = scope.random.between(2, 5);
  if (!scope.has_room_for(joined(dims, {count}))) return {};
  Values columns;
  for (int64_t i = 0; i < count; ++i) {
    columns.push_back(scope.reshape(i == 0 ? first : scope.like(first->shape), joined(dims, {1})));
  }
  return {scope.concatenate(columns, std::ssize(dims))};
}

// All but the border is replaced by a function of its neighbours.
Values relaxation(Scope& scope) {
  Value grid = scope.any_float(1);
  const int64_t dim = mostly_last_dim(scope.random, grid);
  const int64_t extent = grid->shape.dims[dim];
  if (extent < 3) return {};
  Values starts;
  for (int64_t i = 0; i < grid->shape.rank(); ++i) starts.push_back(scope.full({ElementType::kS32}, i == dim ? 1 : 0));
  Value inner =
      scope.binary(kAdd, scope.slice_along(grid, dim, 0, extent - 2), scope.slice_along(grid, dim, 2, extent));
  return {scope.dynamic_update_slice(grid, inner, starts)};
}

// Work on a constant too large to fold.
Values table(Scope& scope) {
  const Shape shape{scope.setting.main_type, {scope.random.between(20, 40), scope.random.between(9, 30)}};
  if (!is_float(shape.type) || !scope.has_room_for(shape.dims)) return {};
  return {softmax_along(scope, scope.small_constant(shape), scope.random.below(2))};
}

}  // namespace

std::vector<Kind> motif_kinds() {
  return {{"softmax", 14, softmax},
          {"layer-norm", 12, layer_norm},
          {"attention", 10, attention},
          {"stencil", 16, stencil},
          {"all-pairs", 7, all_pairs},
          {"one-hot", 5, one_hot},
          {"optimiser", 6, moving_averages},
          {"roll", 12, roll},
          {"stack", 10, stack},
          {"relaxation", 8, relaxation},
          {"table", 5, table}};
}

}  // namespace stretto::random
