#include "overlap/counted_loops.h"

#include "passes/patterns.h"
#include "passes/remove_dead_results.h"
#include "passes/simplify_rules.h"
#include "passes/trip_count.h"

namespace stretto::overlap {
namespace {

using enum Opcode;

// Where a dynamic slice or update begins, if that is fixed.
std::optional<Dims> fixed_window(const Instruction& instruction) {
  const bool is_update = instruction.is(kDynamicUpdateSlice);
  const Dims& sizes = (is_update ? instruction.operands[1]->shape : instruction.shape).dims;
  return constant_starts({instruction.operands.begin() + (is_update ? 2 : 1), instruction.operands.end()},
                         instruction.operands[0]->shape.dims, sizes);
}

// A window of a stack of values is read from the update that wrote it.
Value read_window(Builder& builder, Value array, Dims starts, const Dims& sizes) {
  while (array->is(kDynamicUpdateSlice)) {
    const std::optional<Dims> written = fixed_window(*array);
    if (!written) break;
    const Dims& extents = array->operands[1]->shape.dims;
    if (*written == starts && extents == sizes) return array->operands[1];
    const auto is_apart = [&](int64_t dim) {
      return starts[dim] + sizes[dim] <= (*written)[dim] || (*written)[dim] + extents[dim] <= starts[dim];
    };
    if (std::ranges::none_of(count_to(std::ssize(sizes)), is_apart)) break;
    array = array->operands[0];
  }
  Dims limits = starts;
  for (size_t dim = 0; dim < sizes.size(); ++dim) limits[dim] += sizes[dim];
  return builder.slice(array, std::move(starts), std::move(limits));
}

Replacement fold_peeled(Builder& builder, const Instruction& instruction) {
  if (instruction.is(kDynamicSlice)) {
    const std::optional<Dims> starts = fixed_window(instruction);
    return starts ? Replacement({read_window(builder, instruction.operands[0], *starts, instruction.shape.dims)})
                  : std::nullopt;
  }
  if (instruction.is(kSlice) && instruction.operands[0]->is(kDynamicUpdateSlice)) {
    const auto& slice = instruction.get<Slice>();
    if (slice.strides == Dims(slice.strides.size(), 1))
      return Values{read_window(builder, instruction.operands[0], slice.starts, instruction.shape.dims)};
  }
  if (instruction.is(kReshape) && instruction.operands[0]->is(kReshape))
    return Values{builder.reshape(instruction.operands[0]->operands[0], instruction.shape.dims)};
  const bool may_be_index =
      is_elementwise(instruction.opcode) && instruction.shape.rank() == 0 && has_range(instruction.shape.type);
  return may_be_index ? fold_constants(builder, instruction) : std::nullopt;
}

}  // namespace

void replace_counted_loops(Computation& entry, const LoopRule& rule) {
  int number = 0;
  for_each_sequence(entry, [&](Computation& computation) {
    const bool changed =
        replace_instructions(computation, [&](Builder& builder, const Instruction& loop) -> Replacement {
          if (!loop.is(kWhile) || trip_count(loop).value_or(0) == 0) return std::nullopt;
          if (std::ranges::any_of(loop.body(0).instructions(),
                                  [](const auto& test) { return test->has_side_effect(); }))
            return std::nullopt;
          return rule(builder, loop, *trip_count(loop), ++number);
        });
    if (!changed) return;
    replace_instructions(computation, fold_peeled);
    remove_dead_results(computation);
  });
}

std::optional<WideInteger> counter_step(const Computation& body, int64_t position) {
  const Instruction& next = *body.results[position];
  if (!is_integer(next.shape.type) || (!next.is(kAdd) && !next.is(kSubtract))) return std::nullopt;
  if (next.is(kAdd) && next.operands[1] == body.parameters[position]) return constant_integer(*next.operands[0]);
  const std::optional<WideInteger> amount = constant_integer(*next.operands[1]);
  if (next.operands[0] != body.parameters[position] || !amount) return std::nullopt;
  return next.is(kAdd) ? *amount : -*amount;
}

Values repeat(Builder& builder, const Computation& body, const Values& state, int64_t trips) {
  if (trips == 0) return state;
  if (trips == 1) return builder.computation().inline_copy(body, state);
  const Shape counter{trips <= INT32_MAX ? ElementType::kS32 : ElementType::kS64};
  const Values operands = joined(state, {full_of_integer(builder, counter, 0)});
  Builder::Bodies bodies;
  Computation& condition = *bodies.emplace_back(body_taking(operands, "condition"));
  Builder test(condition, operands.back());
  condition.results = {
      test.compare(Direction::kLt, condition.parameters.back(), full_of_integer(test, counter, trips))};
  Computation& trip = *bodies.emplace_back(body_taking(operands, body.name));
  for (const Instruction* parameter : body.parameters) trip.parameters[parameter->position()]->name = parameter->name;
  trip.results = trip.inline_copy(body, trip.parameters);
  Builder step(trip, operands.back());
  trip.results.push_back(step.binary(kAdd, trip.parameters.back(), full_of_integer(step, counter, 1)));
  trip.remove_dead();
  Values results = builder.results(builder.make(kWhile, operands, {}, std::move(bodies)));
  results.pop_back();
  // So that what follows the loop can fold its counters too.
  for (int64_t i = 0; i < std::ssize(state); ++i) {
    if (body.results[i] == body.parameters[i]) results[i] = state[i];
    const std::optional<WideInteger> change = counter_step(body, i);
    if (!change) continue;
    Value distance = full_of_integer(builder, state[i]->shape, static_cast<int64_t>(*change * trips));
    results[i] = builder.binary(kAdd, state[i], distance);
  }
  return results;
}

std::unique_ptr<Computation> body_taking(const Values& state, const std::string& name) {
  auto body = std::make_unique<Computation>();
  body->name = name;
  for (Value value : state) body->add_parameter(value->shape);
  return body;
}

Values effects_and_results(const Computation& body) {
  Values effects;
  for (const auto& instruction : body.instructions()) {
    if (instruction->has_side_effect()) effects.push_back(instruction.get());
  }
  return joined(std::move(effects), body.results);
}

Values copies_from(const Computation& body, const Values& state) {
  Values copies(body.size());
  for (Value parameter : body.parameters) copies[parameter->id] = state[parameter->position()];
  return copies;
}

}  // namespace stretto::overlap
