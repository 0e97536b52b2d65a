#include <limits>

#include "ir/shape_inference.h"
#include "random/kinds.h"

namespace stretto::random {
namespace {

using enum Opcode;
using enum Direction;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool multiplies(const Computation& body) { return body.results[0]->is(kMultiply); }

// Terms whose product neither overflows nor becomes zero.
Value terms_for(Scope& scope, const Computation& body, Value value) {
  const ElementType type = value->shape.type;
  if (!multiplies(body) || type == ElementType::kPred) return value;
  if (is_integer(type)) return scope.with_number(kOr, value, 1);
  return scope.with_number(kAdd, scope.with_number(kMultiply, value, 1.0 / 64), 1);
}

Value init_for(Scope& scope, const Computation& body) {
  const Shape& scalar = body.results[0]->shape;
  if (scope.random.percent(25)) return scope.like(scalar);
  const Opcode combiner = body.results[0]->opcode;
  if (combiner == kMaximum && scalar.type != ElementType::kPred) return scope.full(scalar, -kInfinity);
  if (combiner == kMinimum || combiner == kAnd) return scope.full(scalar, kInfinity);
  return scope.full(scalar, multiplies(body) ? 1 : 0);
}

Value reduced(Scope& scope, Value value, const Dims& dims) {
  std::unique_ptr<Computation> body = random_combiner(scope.random, value->shape.type);
  const Values operands = {terms_for(scope, *body, value), init_for(scope, *body)};
  return scope.make(kReduce, operands, Dimensions{dims}, only_body(std::move(body)));
}

Values reduce(Scope& scope) {
  Value value = scope.any(1);
  return {reduced(scope, value, scope.random.percent(2) ? Dims{} : scope.random.subset(value->shape.rank()))};
}

// The result goes back to the elements that it came from.
Values reduce_and_broadcast(Scope& scope) {
  Value value = scope.any(1);
  const Shape& shape = value->shape;
  const Dims dims = scope.random.subset(shape.rank());
  Value spread = scope.broadcast(reduced(scope, value, dims), shape.dims, other_dims(shape.rank(), dims));
  return {scope.binary(arithmetic_on(scope.random, shape.type), value, spread)};
}

// As JAX writes it: the first NaN wins, and of equals the lowest index.
std::unique_ptr<Computation> arg_extreme_body(Direction direction, ElementType type, ElementType index_type) {
  auto body = std::make_unique<Computation>();
  Builder builder(*body);
  Value best = body->add_parameter({type});
  Value best_index = body->add_parameter({index_type});
  Value next = body->add_parameter({type});
  Value next_index = body->add_parameter({index_type});
  Value stays = builder.binary(kOr, builder.compare(direction, best, next), builder.compare(kNe, best, best));
  Value ties = builder.binary(kAnd, builder.compare(kEq, best, next), builder.compare(kLt, best_index, next_index));
  Value index_stays = builder.binary(kOr, stays, ties);
  body->results = {builder.select(stays, best, next), builder.select(index_stays, best_index, next_index)};
  return body;
}

Values arg_extreme(Scope& scope) {
  Value value = scope.any_real(1);
  const Shape& shape = value->shape;
  const int64_t dim = scope.random.below(shape.rank());
  const Direction direction = scope.random.one_of({kGt, kLt});
  const ElementType index_type = scope.random.percent(80) ? ElementType::kS32 : ElementType::kS64;
  const Values operands = {value, scope.iota(shape.with_type(index_type), dim),
                           scope.full({shape.type}, direction == kGt ? -kInfinity : kInfinity),
                           scope.full({index_type}, 0)};
  Value both =
      scope.make(kReduce, operands, Dimensions{{dim}}, only_body(arg_extreme_body(direction, shape.type, index_type)));
  return scope.random.percent(60) ? Values{scope.result(both, 1)} : scope.results(both);
}

Window window_over(Scope& scope, const Dims& dims) {
  Window window{std::vector<WindowDim>(dims.size())};
  int64_t places = std::clamp<int64_t>(2'000'000 / std::max<int64_t>(product(dims) * scope.runs, 1), 4, 600);
  for (int64_t dim : scope.random.subset(std::ssize(dims))) {
    window.dims[dim] = random_window(scope.random, dims[dim], places);
    places /= window.dims[dim].size;
  }
  return window;
}

Dims positions_of(const Window& window, Dims dims) {
  for (size_t dim = 0; dim < dims.size(); ++dim) dims[dim] = window_positions(dims[dim], window.dims[dim]);
  return dims;
}

// Two arrays at once, where one running value may depend on the other.
Values reduce_pair(Scope& scope) {
  Random& random = scope.random;
  Value first = scope.any(1);
  Value second = scope.like({scope.some_type(), first->shape.dims});
  auto body = std::make_unique<Computation>();
  for (Value array : {first, second, first, second}) body->add_parameter({array->shape.type});
  for (int i = 0; i < 2; ++i) {
    const Values pair = {body->parameters[i], body->parameters[2 + i]};
    body->results.push_back(body->inline_copy(*random_combiner(random, pair[0]->shape.type), pair)[0]);
  }
  if (first->shape.type == second->shape.type && random.percent(40)) std::swap(body->results[0], body->results[1]);
  const Values operands = {first, second, scope.small_constant({first->shape.type}), scope.like({second->shape.type})};
  if (random.percent(70)) {
    const Dimensions dims{random.subset(first->shape.rank())};
    return scope.results(scope.make(kReduce, operands, dims, only_body(std::move(body))));
  }
  const Window window = window_over(scope, first->shape.dims);
  if (!scope.has_room_for(positions_of(window, first->shape.dims))) return {};
  return scope.results(scope.make(kReduceWindow, operands, window, only_body(std::move(body))));
}

Values reduce_window(Scope& scope) {
  Value value = scope.any(1);
  const Window window = window_over(scope, value->shape.dims);
  if (!scope.has_room_for(positions_of(window, value->shape.dims))) return {};
  std::unique_ptr<Computation> body = random_combiner(scope.random, value->shape.type);
  const Values operands = {terms_for(scope, *body, value), init_for(scope, *body)};
  return {scope.make(kReduceWindow, operands, window, only_body(std::move(body)))};
}

Values select_and_scatter(Scope& scope) {
  Value value = scope.at_most(scope.any_real(1), 60'000 / scope.runs);
  const Shape scalar{value->shape.type};
  Window window = window_over(scope, value->shape.dims);
  for (WindowDim& dim : window.dims) {
    dim = {std::min<int64_t>(dim.size, 4), dim.stride, std::clamp<int64_t>(dim.low, 0, 3),
           std::clamp<int64_t>(dim.high, 0, 3)};
  }
  const Dims source_dims = positions_of(window, value->shape.dims);
  if (!scope.has_room_for(source_dims)) return {};
  auto select = std::make_unique<Computation>();
  const Values pair = {select->add_parameter(scalar), select->add_parameter(scalar)};
  select->results = {Builder(*select).compare(scope.random.one_of({kGe, kGe, kLe, kGt}), pair[0], pair[1])};
  Builder::Bodies bodies = only_body(std::move(select));
  bodies.push_back(scope.random.percent(70) ? binary_body(kAdd, scalar.type)
                                            : random_combiner(scope.random, scalar.type));
  const Values operands = {value, scope.like({scalar.type, source_dims}), init_for(scope, *bodies[1])};
  return {scope.make(kSelectAndScatter, operands, window, std::move(bodies))};
}

Values cumulative(Scope& scope) {
  Value value = scope.any(1);
  std::unique_ptr<Computation> body = random_combiner(scope.random, value->shape.type);
  Value terms = terms_for(scope, *body, value);
  const Cumulative scan{scope.random.below(value->shape.rank()), scope.random.percent(30)};
  return {scope.make(kCumulative, {terms}, scan, only_body(std::move(body)))};
}

}  // namespace

std::unique_ptr<Computation> random_combiner(Random& random, ElementType type) {
  auto body = std::make_unique<Computation>();
  Builder builder(*body);
  Value total = body->add_parameter({type});
  Value term = body->add_parameter({type});
  Opcode opcode = kAdd;
  if (type == ElementType::kPred) {
    opcode = random.one_of({kAnd, kOr, kOr, kXor, kMaximum, kAdd});
  } else if (random.percent(15)) {
    total = builder.binary(kMultiply, total, builder.full({type}, is_integer(type) ? 3 : 0.75));
    opcode = random.one_of({kAdd, kSubtract});
  } else if (random.percent(45)) {
    opcode = is_complex(type) ? kMultiply
             : is_float(type) ? random.one_of({kMaximum, kMaximum, kMinimum, kMultiply})
                              : random.one_of({kMaximum, kMinimum, kMultiply, kAnd, kOr, kXor});
  }
  body->results = {random.percent(15) ? builder.binary(opcode, term, total) : builder.binary(opcode, total, term)};
  return body;
}

WindowDim random_window(Random& random, int64_t extent, int64_t most_size) {
  WindowDim window;
  const int64_t longest = std::clamp<int64_t>(extent + 1, 1, std::max<int64_t>(most_size, 1));
  window.size = random.percent(80) ? std::min<int64_t>(random.one_of({1, 2, 2, 3, 3, 3, 5}), longest)
                                   : random_extent(random, longest);
  if (random.percent(40)) window.stride = random.percent(50) ? window.size : random.between(2, 3);
  if (random.percent(12)) window.base_dilation = random.between(2, 3);
  if (random.percent(12)) window.window_dilation = random.between(2, 3);
  const int64_t span = (window.size - 1) * window.window_dilation + 1;
  if (random.percent(35)) {
    window.low = (span - 1) / 2;
    window.high = span / 2;
  } else if (random.percent(45)) {
    window.low = random.between(extent > 2 ? -1 : 0, 3);
    window.high = random.between(extent > 2 ? -1 : 0, 3);
  }
  // A window that does not fit gives an empty result, which should be rare.
  if (random.percent(97)) window.high = std::max(window.high, span - extent - window.low);
  // HLO text would read such a window back as a cumulative operation.
  if (window.size == extent && window.low + window.high == extent - 1 && window.low * window.high == 0) ++window.high;
  return window;
}

std::vector<Kind> reduction_kinds() {
  return {{"reduce", 80, reduce},
          {"reduce-broadcast", 30, reduce_and_broadcast},
          {"argmax", 15, arg_extreme},
          {"reduce-pair", 8, reduce_pair},
          {"reduce-window", 22, reduce_window},
          {"select-and-scatter", 10, select_and_scatter},
          {"cumulative", 15, cumulative}};
}

}  // namespace stretto::random
