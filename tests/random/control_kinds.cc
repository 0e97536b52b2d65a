#include "random/kinds.h"

namespace stretto::random {
namespace {

using enum Opcode;

const Shape kCounter{ElementType::kS32};
constexpr int kDeepestNesting = 2;

// Mostly something that the body computed and has no other use for.
Value body_result(Scope& body, const Shape& shape) {
  const Values unread = body.unread();
  return unread.empty() || body.random.percent(15) ? body.like(shape) : body.fitted(body.random.one_of(unread), shape);
}

// Keeps floats from growing trip after trip.
Value blended(Scope& body, Value old, Value change) {
  const ElementType type = old->shape.type;
  if (!is_inexact(type)) return body.binary(arithmetic_on(body.random, type), old, change);
  if (is_float(type)) change = body.make(kClamp, {body.full(old->shape, -9), change, body.full(old->shape, 9)});
  return body.binary(kAdd, body.with_number(kMultiply, old, 0.5), body.with_number(kMultiply, change, 0.25));
}

// The next value of `old`, one of `state`, after `earlier` have been chosen for those before it.
Value next_state(Scope& body, Value old, const Values& state, const Values& earlier) {
  Random& random = body.random;
  const int64_t way = random.below(10);
  if (way < 3) {  // invariant, swapped or duplicated
    Values equals = joined(state, earlier);
    std::erase_if(equals, [&](Value value) { return value->shape != old->shape; });
    return random.one_of(equals);
  }
  if (way < 6 && old->shape.rank() > 0) {
    // In place, where both the old and the new value may have further readers.
    Value updated = random.percent(70) ? updated_slice(body, old) : scattered_into(body, old);
    body.offer(updated);
    if (random.percent(50)) body.grow(1);
    return updated;
  }
  Value computed = body_result(body, old->shape);
  return random.percent(30) ? computed : blended(body, old, computed);
}

int64_t random_trips(Scope& scope) {
  const int64_t most = std::max<int64_t>(60'000 / (std::max<int64_t>(scope.setting.elements, 500) * scope.runs), 3);
  return std::min<int64_t>(scope.random.one_of({0, 1, 1, 2, 3, 3, 3, 4, 5, 5, 7, 8, 17, 33}), most);
}

// As scan reads its inputs: one row a trip.
void offer_row_of_new_input(Scope& body, int64_t trips) {
  const Shape row = body.at_most(body.any(), body.setting.elements / trips)->shape;
  Values starts(row.rank() + 1, body.full(kCounter, 0));
  starts[0] = body.counter;
  Value rows = body.fresh({row.type, joined({trips}, row.dims)});
  body.offer(body.reshape(body.dynamic_slice(rows, starts, joined({1}, row.dims)), row.dims));
}

// As scan writes its outputs: `rows`, with the trip's one replaced.
Value with_row(Scope& body, Value rows, Value row) {
  Values starts(rows->shape.rank(), body.full(kCounter, 0));
  starts[0] = body.counter;
  return body.dynamic_update_slice(rows, body.reshape(row, joined({1}, row->shape.dims)), starts);
}

// The state is the counter, the limit, and then at least one array.
std::unique_ptr<Computation> loop_condition(Random& random, const Values& state, int64_t trips) {
  auto condition = std::make_unique<Computation>();
  Builder builder(*condition);
  for (Value value : state) condition->add_parameter(value->shape);
  const Values& parameters = condition->parameters;
  Value limit = random.percent(70) ? builder.full(kCounter, static_cast<double>(trips)) : parameters[1];
  Value goes_on = builder.compare(Direction::kLt, parameters[0], limit);
  if (Value array = parameters[2]; random.percent(20) && !is_complex(array->shape.type)) {
    Value small = builder.compare(Direction::kLt, array, builder.full(array->shape, 1));
    Value any_small = builder.reduce(small, builder.full({ElementType::kPred}, 0), count_to(array->shape.rank()), kOr);
    goes_on = builder.binary(kAnd, goes_on, any_small);
  }
  condition->results = {goes_on};
  return condition;
}

Values initial_state(Scope& scope, int64_t trips) {
  Random& random = scope.random;
  Value limit = scope.full(kCounter, static_cast<double>(trips));
  if (random.percent(50)) limit = scope.binary(kMinimum, limit, scope.indices(kCounter, 2 * trips + 1));
  Values state = {scope.full(kCounter, 0), limit, scope.any()};
  while (state.size() < 7 && random.percent(60)) {
    const int64_t way = random.below(5);
    const Shape& shape = state.back()->shape;
    state.push_back(way == 0   ? state.back()
                    : way == 1 ? scope.small_constant(shape)
                    : way == 2 ? scope.like(shape)
                               : scope.any());
  }
  return state;
}

Values loop(Scope& scope) {
  if (scope.depth >= kDeepestNesting) return {};
  Random& random = scope.random;
  const int64_t trips = random_trips(scope);
  Values operands = initial_state(scope, trips);
  auto step = std::make_unique<Computation>();
  Scope body(*step, scope, operands);
  body.runs *= std::max<int64_t>(trips, 1);
  body.counter = step->parameters[0];
  const Values state(step->parameters.begin() + 2, step->parameters.end());
  if (random.percent(30)) body.offer(body.counter);
  for (Value value : state) body.offer(value);
  if (trips > 0 && random.percent(35)) offer_row_of_new_input(body, trips);
  body.grow(random.between(0, 4));

  Values next;
  for (Value old : state) next.push_back(next_state(body, old, state, next));
  Dims outputs(state.size());
  for (size_t i = 0; i < state.size(); ++i) outputs[i] = 2 + static_cast<int64_t>(i);
  Value row = trips > 0 && random.percent(40) ? body.at_most(body.any(), scope.setting.elements / trips) : nullptr;

  // What the body asked for as it grew is invariant.
  step->results = step->parameters;
  step->results[0] = body.with_number(kAdd, body.counter, 1);
  std::copy(next.begin(), next.end(), step->results.begin() + 2);
  if (row != nullptr) {
    outputs.push_back(std::ssize(operands));
    operands.push_back(scope.full({row->shape.type, joined({trips}, row->shape.dims)}, 0));
    step->results.push_back(with_row(body, step->add_parameter(operands.back()->shape), row));
  }
  if (random.percent(15)) outputs.insert(outputs.begin(), 0);

  Builder::Bodies bodies = only_body(loop_condition(random, operands, trips));
  bodies.push_back(std::move(step));
  Values results = pick(scope.results(scope.make(kWhile, operands, {}, std::move(bodies))), outputs);
  if (results.size() > 1 && random.percent(30)) results.erase(results.begin() + random.below(std::ssize(results)));
  return results;
}

Values conditional(Scope& scope) {
  if (scope.depth >= kDeepestNesting) return {};
  Random& random = scope.random;
  Values operands = {scope.any()};
  while (random.percent(50)) operands.push_back(scope.any());
  const Values given = operands;
  std::vector<Shape> shapes = {random.one_of(given)->shape};
  while (random.percent(40)) shapes.push_back(scope.any()->shape);

  Builder::Bodies branches(random.one_of({1, 2, 2, 2, 2, 3, 4}));
  for (std::unique_ptr<Computation>& branch : branches) {
    branch = std::make_unique<Computation>();
    Scope body(*branch, scope, operands);
    for (size_t i = 0; i < given.size(); ++i) body.offer(branch->parameters[i]);
    body.grow(random.between(0, 3));
    for (const Shape& shape : shapes) branch->results.push_back(body_result(body, shape));
  }
  for (const std::unique_ptr<Computation>& branch : branches) {
    for (size_t i = branch->parameters.size(); i < operands.size(); ++i) branch->add_parameter(operands[i]->shape);
  }
  Value index = scope.indices(kCounter, std::ssize(branches));
  return scope.results(scope.make(kConditional, joined({index}, operands), {}, std::move(branches)));
}

}  // namespace

std::vector<Kind> control_kinds() { return {{"loop", 40, loop}, {"conditional", 14, conditional}}; }

}  // namespace stretto::random
