#include "random/kinds.h"

namespace stretto::random {
namespace {

using enum Opcode;

Values broadcast(Scope& scope) {
  Random& random = scope.random;
  Value value = scope.at_most(scope.any(), scope.setting.elements / 2);
  if (value->shape.rank() >= 5) return {};
  const int64_t room = 2 * scope.setting.elements / std::max<int64_t>(value->shape.elements(), 1);
  Dims dims = joined(value->shape.dims, random_dims(random, random.one_of({1, 1, 2}), room));
  const Dims placement = random.subset(std::ssize(dims), value->shape.rank());
  dims = pick(dims, inverse_permutation(joined(placement, other_dims(std::ssize(dims), placement))));
  return {scope.broadcast(value, dims, placement)};
}

Values reshape(Scope& scope) {
  Random& random = scope.random;
  Value value = scope.any(1);
  Dims dims = value->shape.dims;
  const auto split = [&](int64_t dim) {
    const int64_t factor = random.divisor_of(dims[dim]);
    dims[dim] /= factor;
    dims.insert(dims.begin() + dim + random.below(2), factor);
  };
  const auto merge = [&](int64_t dim) {
    dims[dim] *= dims[dim + 1];
    dims.erase(dims.begin() + dim + 1);
  };
  const int64_t way = random.below(4);
  if (way == 0) {  // neither splits nor merges, as a rule
    dims = {product(dims)};
    for (int64_t splits = random.between(0, 3); splits > 0; --splits) split(random.below(std::ssize(dims)));
  } else if (dims.size() > 1 && (way == 1 || dims.size() > 4)) {
    merge(random.below(std::ssize(dims) - 1));
  } else {
    split(random.below(std::ssize(dims)));
    if (way == 2 && dims.size() > 2) merge(random.below(std::ssize(dims) - 1));
  }
  if (random.percent(20)) std::erase(dims, 1);
  return {scope.reshape(value, dims)};
}

Values transpose(Scope& scope) {
  Value value = scope.any(2);
  Dims permutation = scope.random.shuffled(count_to(value->shape.rank()));
  if (std::is_sorted(permutation.begin(), permutation.end())) std::reverse(permutation.begin(), permutation.end());
  return {scope.transpose(value, permutation)};
}

Values slice(Scope& scope) {
  Random& random = scope.random;
  Value value = scope.any(1);
  const int64_t rank = value->shape.rank();
  Dims starts(rank), limits = value->shape.dims, strides(rank, 1);
  for (int64_t dim : random.subset(rank)) {
    const int64_t extent = limits[dim];
    const int64_t least = scope.setting.has_empty_arrays ? 0 : std::min<int64_t>(extent, 1);
    const int64_t length = std::max(least, random.percent(50) ? extent - random.between(0, 3) : random.below(extent));
    starts[dim] = random.between(0, extent - length);
    limits[dim] = starts[dim] + length;
    if (random.percent(35)) strides[dim] = random.one_of({2, 2, 3, 5});
  }
  return {scope.slice(value, starts, limits, strides)};
}

Values reverse(Scope& scope) {
  Value value = scope.any(1);
  return {scope.make(kReverse, {value}, Dimensions{scope.random.subset(value->shape.rank())})};
}

Values pad(Scope& scope) {
  Random& random = scope.random;
  Value value = scope.any(1);
  Dims dims = value->shape.dims;
  Padding padding{Dims(dims.size()), Dims(dims.size()), Dims(dims.size())};
  for (int64_t dim : random.subset(std::ssize(dims))) {
    if (random.percent(25)) padding.interior[dim] = random.between(1, 2);
    dims[dim] += std::max<int64_t>(dims[dim] - 1, 0) * padding.interior[dim];
    for (Dims* edge : {&padding.low, &padding.high}) {
      (*edge)[dim] = std::max<int64_t>(random.one_of({0, 0, 1, 1, 1, 2, 3, 9, 17, -1, -2, -5}), 1 - dims[dim]);
      dims[dim] += (*edge)[dim];
    }
  }
  if (!scope.has_room_for(dims)) return {};
  const Shape scalar{value->shape.type};
  return {scope.pad(value, random.percent(60) ? scope.small_constant(scalar) : scope.like(scalar), padding)};
}

Values concatenate(Scope& scope) {
  Random& random = scope.random;
  Value value = scope.at_most(scope.any(1), scope.setting.elements);
  const int64_t dim = random.below(value->shape.rank());
  Values parts = {value};
  Dims total = value->shape.dims;
  for (int64_t more = random.one_of({1, 1, 1, 2, 2, 3, 8}); more > 0; --more) {
    Shape shape = value->shape;
    if (random.percent(60)) shape.dims[dim] = random.percent(5) ? 0 : random_extent(random, shape.dims[dim] + 2);
    total[dim] += shape.dims[dim];
    if (!scope.has_room_for(total)) break;
    parts.insert(parts.begin() + random.between(0, std::ssize(parts)), scope.like(shape));
  }
  return {scope.concatenate(parts, dim)};
}

// As jnp.stack, often along a new last dimension, which makes a poor one to vectorise.
Values stack(Scope& scope) {
  const int64_t count = scope.random.between(2, 4);
  Value value = scope.at_most(scope.any(), 2 * scope.setting.elements / count);
  const int64_t rank = value->shape.rank();
  if (rank >= 5) return {};
  const int64_t dim = scope.random.percent(50) ? rank : scope.random.between(0, rank);
  Dims dims = value->shape.dims;
  dims.insert(dims.begin() + dim, 1);
  Values parts = {scope.reshape(value, dims)};
  while (parts.size() < count) parts.push_back(scope.reshape(scope.like(value->shape), dims));
  return {scope.concatenate(parts, dim)};
}

Values split(Scope& scope) {
  Value value = scope.any(1);
  const int64_t dim = scope.random.below(value->shape.rank());
  const int64_t parts = scope.random.between(2, 3);
  const int64_t length = value->shape.dims[dim] / parts;
  Values pieces;
  for (int64_t i = 0; i < parts && length > 0; ++i) {
    pieces.push_back(scope.slice_along(value, dim, i * length, (i + 1) * length));
  }
  return pieces;
}

Values iota(Scope& scope) {
  const Shape shape{scope.some_type(), scope.any(1)->shape.dims};
  if (shape.type == ElementType::kPred) return {};
  return {scope.iota(shape, scope.random.below(shape.rank()))};
}

Values barrier(Scope& scope) {
  Values operands = {scope.any()};
  while (scope.random.percent(40)) operands.push_back(scope.any());
  return scope.results(scope.make(kOptimizationBarrier, operands));
}

}  // namespace

std::vector<Kind> movement_kinds() {
  return {
      {"broadcast", 35, broadcast}, {"reshape", 45, reshape}, {"transpose", 45, transpose},     {"slice", 35, slice},
      {"reverse", 15, reverse},     {"pad", 35, pad},         {"concatenate", 30, concatenate}, {"stack", 8, stack},
      {"split", 8, split},          {"iota", 6, iota},        {"barrier", 3, barrier}};
}

}  // namespace stretto::random
