#include "passes/trip_count.h"

namespace stretto {
namespace {

// The value of `value`, in one of the loop's bodies, if it is the same constant on every trip.
std::optional<WideInteger> fixed_integer(const Instruction& loop, const Instruction& value) {
  const bool passed_in = value.is(Opcode::kParameter) && is_unchanged_state(loop, value.position());
  return constant_integer(passed_in ? *loop.operands[value.position()] : value);
}

// What each trip adds to the state at `position`.
std::optional<WideInteger> step_of(const Instruction& loop, int64_t position) {
  const Instruction* before = loop.body(1).parameters[position];
  const Instruction& after = *loop.body(1).results[position];
  if (!is_integer(after.shape.type) || (!after.is(Opcode::kAdd) && !after.is(Opcode::kSubtract))) return std::nullopt;
  if (after.is(Opcode::kAdd) && after.operands[1] == before) return fixed_integer(loop, *after.operands[0]);
  const std::optional<WideInteger> amount = fixed_integer(loop, *after.operands[1]);
  if (after.operands[0] != before || !amount) return std::nullopt;
  return after.is(Opcode::kAdd) ? *amount : -*amount;
}

// A condition that holds until a counter reaches or passes a bound.
struct CounterTest {
  int64_t position;
  WideInteger step;
  const Instruction* bound;
  bool includes_bound;
};

std::optional<CounterTest> counter_test(const Instruction& loop) {
  const Instruction& test = *loop.body(0).results[0];
  if (!test.is(Opcode::kCompare)) return std::nullopt;
  const Direction direction = test.get<Comparison>().direction;
  if (direction == Direction::kEq || direction == Direction::kNe) return std::nullopt;
  const bool left_is_less = direction == Direction::kLt || direction == Direction::kLe;
  for (int side = 0; side < 2; ++side) {
    const Instruction& counter = *test.operands[side];
    if (!counter.is(Opcode::kParameter)) continue;
    const std::optional<WideInteger> step = step_of(loop, counter.position());
    const bool must_rise = left_is_less == (side == 0);
    if (!step || *step == 0 || (*step > 0) != must_rise) continue;
    const bool includes_bound = direction == Direction::kLe || direction == Direction::kGe;
    return CounterTest{counter.position(), *step, test.operands[1 - side], includes_bound};
  }
  return std::nullopt;
}

// All values that a counter takes before one of `trips` steps, unless it wraps round.
std::optional<Range> swept_range(const Range& start, WideInteger step, int64_t trips, ElementType type) {
  const WideInteger distance = step * std::max<int64_t>(trips - 1, 0);
  const Range swept{start.low + std::min<WideInteger>(distance, 0), start.high + std::max<WideInteger>(distance, 0)};
  return swept.within(range_of_type(type)) ? std::optional(swept) : std::nullopt;
}

}  // namespace

bool is_unchanged_state(const Instruction& loop, int64_t position) {
  return loop.body(1).results[position] == loop.body(1).parameters[position];
}

std::optional<int64_t> trip_count(const Instruction& loop) {
  if (fixed_integer(loop, *loop.body(0).results[0]) == 0) return 0;
  const std::optional<CounterTest> test = counter_test(loop);
  if (!test) return std::nullopt;
  const Instruction& first = *loop.operands[test->position];
  const std::optional<WideInteger> start = constant_integer(first);
  const std::optional<WideInteger> bound = fixed_integer(loop, *test->bound);
  if (!start || !bound) return std::nullopt;
  const WideInteger stride = test->step > 0 ? test->step : -test->step;
  const WideInteger distance = (test->step > 0 ? *bound - *start : *start - *bound) + (test->includes_bound ? 1 : 0);
  if (distance <= 0) return 0;
  const WideInteger trips = (distance + stride - 1) / stride;
  const WideInteger last = *start + trips * test->step;
  const bool wraps = !Range{last, last}.within(range_of_type(first.shape.type));
  if (wraps || trips > range_of_type(ElementType::kS64).high) return std::nullopt;
  return static_cast<int64_t>(trips);
}

ParameterRanges state_ranges(const Instruction& loop, ValueRanges& outer) {
  const std::optional<int64_t> trips = trip_count(loop);
  const std::optional<CounterTest> test = counter_test(loop);
  ParameterRanges ranges(loop.operands.size());
  for (int64_t position = 0; position < std::ssize(ranges); ++position) {
    const ElementType type = loop.operands[position]->shape.type;
    if (!has_range(type)) continue;
    const Range start = outer.of(loop.operands[position]);
    const std::optional<WideInteger> step = step_of(loop, position);
    if (is_unchanged_state(loop, position)) {
      ranges[position] = start;
    } else if (step && trips) {
      ranges[position] = swept_range(start, *step, *trips, type);
    } else if (test && test->position == position && test->step == 1 && !test->includes_bound) {
      // Whatever the bound is, the counter is below it, so it cannot wrap round.
      ranges[position] = Range{start.low, range_of_type(type).high - 1};
    }
  }
  return ranges;
}

}  // namespace stretto
