#include "random/kinds.h"

namespace stretto::random {
namespace {

using enum Opcode;
using enum ElementType;

ElementType index_type(Random& random) {
  return random.percent(70) ? kS32 : random.one_of({kS64, kS64, kU32, kU64, kS16, kU16, kS8, kU8});
}

// Whole dimensions and single elements are the common cases.
int64_t window_size(Random& random, int64_t extent) {
  if (extent == 0 || random.percent(45)) return extent;
  return random.percent(40) ? 1 : random_extent(random, extent);
}

Dims window_sizes(Random& random, Dims dims) {
  for (int64_t& extent : dims) extent = window_size(random, extent);
  return dims;
}

Values starts_for(Scope& scope, const Dims& dims, const Dims& sizes) {
  const Shape scalar{index_type(scope.random)};
  Values starts;
  for (size_t dim = 0; dim < dims.size(); ++dim) {
    const bool is_whole = sizes[dim] == dims[dim] && scope.random.percent(80);
    starts.push_back(is_whole ? scope.full(scalar, 0) : scope.indices(scalar, dims[dim] - sizes[dim] + 1));
  }
  return starts;
}

Values dynamic_slice(Scope& scope) {
  Value value = scope.any(1);
  const Dims sizes = window_sizes(scope.random, value->shape.dims);
  return {scope.dynamic_slice(value, starts_for(scope, value->shape.dims, sizes), sizes)};
}

Values dynamic_update_slice(Scope& scope) { return {updated_slice(scope, scope.any(1))}; }

// What a gather and a scatter have in common.
struct Access {
  Indexing indexing;
  Value indices = nullptr;
  Dims dims;  // of the gather's result or the scatter's updates
};

// Gives each dimension of the operand its part, and returns the sizes of those that windows span.
Dims assign_operand_dims(Random& random, const Dims& operand, Indexing& indexing) {
  const int64_t surely_indexed = random.below(std::ssize(operand));
  Dims spanned_sizes;
  for (int64_t dim = 0; dim < std::ssize(operand); ++dim) {
    if (dim != surely_indexed && random.percent(20)) {
      indexing.operand_batching_dims.push_back(dim);
      indexing.slice_sizes.push_back(std::min<int64_t>(operand[dim], 1));
      continue;
    }
    const bool is_indexed = dim == surely_indexed || random.percent(25);
    if (is_indexed) indexing.indexed_dims.push_back(dim);
    if (operand[dim] > 0 && random.percent(is_indexed ? 70 : 5)) {
      indexing.collapsed_dims.push_back(dim);
      indexing.slice_sizes.push_back(1);
    } else {
      spanned_sizes.push_back(is_indexed || random.percent(20) ? window_size(random, operand[dim]) : operand[dim]);
      indexing.slice_sizes.push_back(spanned_sizes.back());
    }
  }
  if (random.percent(30)) indexing.indexed_dims = random.shuffled(indexing.indexed_dims);
  return spanned_sizes;
}

Value index_vectors(Scope& scope, const Dims& batch, const Dims& operand, const Indexing& indexing) {
  const ElementType type = index_type(scope.random);
  Dims limits;
  for (int64_t dim : indexing.indexed_dims) limits.push_back(operand[dim] - indexing.slice_sizes[dim] + 1);
  if (scope.random.percent(50)) {
    return scope.indices({type, joined(batch, {std::ssize(limits)})}, *std::min_element(limits.begin(), limits.end()));
  }
  Values components;
  for (int64_t limit : limits) {
    components.push_back(scope.reshape(scope.indices({type, batch}, limit), joined(batch, {1})));
  }
  return scope.concatenate(components, std::ssize(batch));
}

Access random_access(Scope& scope, const Dims& operand) {
  Random& random = scope.random;
  Indexing indexing;
  const Dims window = assign_operand_dims(random, operand, indexing);
  Dims batch = pick(operand, indexing.operand_batching_dims);
  const int64_t room = scope.setting.elements / std::max<int64_t>(product(window) * product(batch), 1);
  const int64_t free_rank = operand.size() >= 5 ? 0 : random.one_of({0, 1, 1, 1, 1, 2});
  batch = joined(batch, random_dims(random, free_rank, std::max<int64_t>(room, 2)));
  if (free_rank > 0 && scope.setting.has_empty_arrays && random.percent(30)) batch.back() = 0;
  const Dims order = random.shuffled(count_to(std::ssize(batch)));
  batch = pick(batch, order);
  indexing.indices_batching_dims = pick(inverse_permutation(order), count_to(std::ssize(batch) - free_rank));

  const int64_t rank = std::ssize(batch) + std::ssize(window);
  indexing.window_dims =
      random.percent(60) ? other_dims(rank, count_to(std::ssize(batch))) : random.subset(rank, std::ssize(window));
  const Dims places = joined(indexing.window_dims, other_dims(rank, indexing.window_dims));
  return {indexing, index_vectors(scope, batch, operand, indexing),
          pick(joined(window, batch), inverse_permutation(places))};
}

Values gather(Scope& scope) {
  Value operand = scope.at_most(scope.any(1), scope.setting.elements);
  const Access access = random_access(scope, operand->shape.dims);
  return {scope.make(kGather, {operand, access.indices}, access.indexing)};
}

Value scatter_into_all(Scope& scope, const Values& operands, std::unique_ptr<Computation> body) {
  Access access = random_access(scope, operands[0]->shape.dims);
  access.indexing.slice_sizes.clear();
  Values all = joined(operands, {access.indices});
  for (Value operand : operands) all.push_back(scope.like({operand->shape.type, access.dims}));
  return scope.make(kScatter, all, access.indexing, only_body(std::move(body)));
}

// Keeps the new value, or where there are several arrays, combines some with the old.
std::unique_ptr<Computation> pairwise_body(Random& random, const Values& operands) {
  auto body = std::make_unique<Computation>();
  for (Value operand : joined(operands, operands)) body->add_parameter({operand->shape.type});
  for (size_t i = 0; i < operands.size(); ++i) {
    Value old = body->parameters[i];
    Value update = body->parameters[operands.size() + i];
    const bool combines = operands.size() > 1 && random.percent(60);
    body->results.push_back(combines ? Builder(*body).binary(arithmetic_on(random, old->shape.type), old, update)
                                     : update);
  }
  return body;
}

Values scatter(Scope& scope) {
  Value operand = scope.any(1);
  if (scope.random.percent(25)) operand = scope.full(operand->shape, 0);
  if (scope.random.percent(92)) return {scattered_into(scope, operand)};
  const Values operands = {operand, scope.like({scope.some_type(), operand->shape.dims})};
  return scope.results(scatter_into_all(scope, operands, pairwise_body(scope.random, operands)));
}

}  // namespace

Value updated_slice(Scope& scope, Value operand) {
  const Dims& dims = operand->shape.dims;
  const Dims sizes = window_sizes(scope.random, dims);
  const Values starts = starts_for(scope, dims, sizes);
  Value update = scope.like({operand->shape.type, sizes});
  if (scope.random.percent(50)) {
    // The update reads the array, at the same place or at one that may overlap it.
    Value old = scope.dynamic_slice(operand, scope.random.percent(50) ? starts : starts_for(scope, dims, sizes), sizes);
    update = scope.binary(arithmetic_on(scope.random, old->shape.type), old, update);
  }
  return scope.dynamic_update_slice(operand, update, starts);
}

Value scattered_into(Scope& scope, Value operand) {
  Random& random = scope.random;
  return scatter_into_all(
      scope, {operand},
      random.percent(30) ? pairwise_body(random, {operand}) : random_combiner(random, operand->shape.type));
}

std::vector<Kind> indexing_kinds() {
  return {{"dynamic-slice", 20, dynamic_slice},
          {"dynamic-update-slice", 25, dynamic_update_slice},
          {"gather", 30, gather},
          {"scatter", 30, scatter}};
}

}  // namespace stretto::random
