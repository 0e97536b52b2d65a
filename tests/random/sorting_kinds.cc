#include <cmath>

#include "random/kinds.h"

namespace stretto::random {
namespace {

using enum Opcode;
using enum Direction;

// The interpreter sorts slowly.
constexpr int64_t kMostSorted = 20'000;

// As JAX writes it: one zero and one NaN, which then compare by the total order.
Value canonical_key(Builder& builder, Value key) {
  if (!is_float(key->shape.type)) return key;
  Value zero = builder.full(key->shape, 0);
  Value without_negative_zero = builder.select(builder.compare(kEq, key, zero), zero, key);
  return builder.select(builder.compare(kNe, key, key), builder.full(key->shape, std::nan("")), without_negative_zero);
}

enum class FloatOrder : uint8_t { kCanonical, kTotal, kPlain };

// Lexicographic on the first `keys` arrays.
std::unique_ptr<Computation> comparator(const Values& arrays, int64_t keys, Direction direction, FloatOrder order) {
  auto body = std::make_unique<Computation>();
  Builder builder(*body);
  for (Value array : arrays) {
    body->add_parameter({array->shape.type});
    body->add_parameter({array->shape.type});
  }
  Value before = nullptr;
  for (int64_t key = keys; key-- > 0;) {
    Values pair = {body->parameters[2 * key], body->parameters[2 * key + 1]};
    if (order == FloatOrder::kCanonical) pair = {canonical_key(builder, pair[0]), canonical_key(builder, pair[1])};
    const bool total = order != FloatOrder::kPlain && is_float(pair[0]->shape.type);
    Value decides = builder.make(kCompare, pair, Comparison{direction, total});
    if (before != nullptr) {
      Value ties = builder.make(kCompare, pair, Comparison{kEq, total});
      decides = builder.binary(kOr, decides, builder.binary(kAnd, ties, before));
    }
    before = decides;
  }
  body->results = {before};
  return body;
}

Values sort(Scope& scope) {
  using enum FloatOrder;
  Random& random = scope.random;
  Values arrays = {scope.at_most(scope.any_real(1), kMostSorted / scope.runs)};
  const Shape shape = arrays[0]->shape;
  const int64_t dim = random.percent(50) ? shape.rank() - 1 : random.below(shape.rank());
  int64_t keys = 1;
  if (random.percent(25)) {
    arrays.push_back(scope.like({random.one_of({ElementType::kF32, ElementType::kS32}), shape.dims}));
    ++keys;
  }
  if (random.percent(50)) arrays.push_back(scope.iota(shape.with_type(ElementType::kS32), dim));
  if (random.percent(20)) arrays.push_back(scope.like({scope.some_type(), shape.dims}));
  const FloatOrder order = random.one_of({kCanonical, kCanonical, kTotal, kPlain});
  for (int64_t key = 0; key < keys && order != kCanonical; ++key) {
    // Even an argument's NaNs have no place in the plain order.
    arrays[key] = scope.without_nans(order == kPlain ? scope.unary(kCopy, arrays[key]) : arrays[key]);
  }
  auto body = comparator(arrays, keys, random.one_of({kLt, kLt, kGt}), order);
  return scope.results(scope.make(kSort, arrays, Position{dim}, only_body(std::move(body))));
}

Values top_k(Scope& scope) {
  Value value = scope.without_nans(scope.at_most(scope.any_real(1), kMostSorted / scope.runs));
  const int64_t length = value->shape.dims.back();
  const TopK top{std::min(random_extent(scope.random, length), length), scope.random.percent(80)};
  return scope.results(scope.make(kTopK, {value}, top));
}

}  // namespace

std::vector<Kind> sorting_kinds() { return {{"sort", 12, sort}, {"top-k", 6, top_k}}; }

}  // namespace stretto::random
