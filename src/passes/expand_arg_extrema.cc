#include "passes/equivalence.h"
#include "passes/expand_rules.h"
#include "passes/patterns.h"
#include "passes/value_ranges.h"

namespace stretto {
namespace {

// The body that JAX gives an argmax or argmin: the first NaN wins, and failing that the first extreme value.
std::unique_ptr<Computation> arg_extremum_body(Direction better, ElementType type, ElementType index_type) {
  auto body = std::make_unique<Computation>();
  Builder builder(*body);
  Value held = body->add_parameter({type});
  Value held_index = body->add_parameter({index_type});
  Value offered = body->add_parameter({type});
  Value offered_index = body->add_parameter({index_type});
  Value wins = builder.compare(better, held, offered);
  if (is_float(type)) wins = builder.binary(Opcode::kOr, wins, builder.compare(Direction::kNe, held, held));
  Value ties = builder.make(Opcode::kAnd, {builder.compare(Direction::kEq, held, offered),
                                           builder.compare(Direction::kLt, held_index, offered_index)});
  body->results = {builder.select(wins, held, offered),
                   builder.select(builder.binary(Opcode::kOr, wins, ties), held_index, offered_index)};
  return body;
}

// Whether `actual` is the expression `expected`, but for tests of whether an integer is NaN.
bool matches(const Instruction* expected, const Instruction* actual) {
  if (actual->is(Opcode::kOr) && actual->operands[1]->is(Opcode::kCompare)) {
    const Instruction& test = *actual->operands[1];
    const bool never = test.get<Comparison>().direction == Direction::kNe && test.operands[0] == test.operands[1] &&
                       has_range(test.operands[0]->shape.type);
    if (never) return matches(expected, actual->operands[0]);
  }
  return same_operation(*expected, *actual) &&
         std::equal(expected->operands.begin(), expected->operands.end(), actual->operands.begin(), matches);
}

// kMaximum or kMinimum, if `reduce` is an argmax or argmin whose indices count from 0.
std::optional<Opcode> extremum_of(const Instruction& reduce) {
  if (!reduce.is(Opcode::kReduce) || reduce.operands.size() != 4 || reduce.dimensions().size() != 1)
    return std::nullopt;
  const ElementType type = reduce.operands[0]->shape.type;
  const Shape& indices = reduce.operands[1]->shape;
  const int64_t dim = reduce.dimensions()[0];
  if (is_complex(type) || !is_integer(indices.type) || indices.dims[dim] - 1 > range_of_type(indices.type).high ||
      iota_dim_of(reduce.operands[1]) != dim || !is_splat_of(reduce.operands[3], 0)) {
    return std::nullopt;
  }
  for (Direction better : {Direction::kGt, Direction::kLt}) {
    const auto expected = arg_extremum_body(better, type, indices.type);
    if (std::equal(expected->results.begin(), expected->results.end(), reduce.body().results.begin(), matches)) {
      return better == Direction::kGt ? Opcode::kMaximum : Opcode::kMinimum;
    }
  }
  return std::nullopt;
}

// Whether `value` is NaN or equals `extreme`.
Value attains(Builder& builder, Value value, Value extreme) {
  Value equal = builder.compare(Direction::kEq, value, extreme);
  if (!is_float(value->shape.type)) return equal;
  return builder.binary(Opcode::kOr, equal, builder.compare(Direction::kNe, value, value));
}

Value index_of_extremum(Builder& builder, const Instruction& reduce, Opcode extremum) {
  Value values = reduce.operands[0];
  Value indices = reduce.operands[1];
  const Dims& dims = values->shape.dims;
  Value extreme = builder.reduce(values, reduce.operands[2], reduce.dimensions(), extremum);
  Value spread = builder.broadcast(extreme, dims, other_dims(values->shape.rank(), reduce.dimensions()));
  Value last = full_of_integer(builder, {indices->shape.type}, dims[reduce.dimensions()[0]] - 1);
  Value found = attains(builder, values, spread);
  Value first = builder.reduce(builder.select(found, indices, builder.broadcast(last, dims)), last, reduce.dimensions(),
                               Opcode::kMinimum);
  // The initial value counts as an element with index 0.
  Value init_wins = attains(builder, builder.broadcast(reduce.operands[2], extreme->shape.dims), extreme);
  return builder.select(init_wins, full_of_integer(builder, first->shape, 0), first);
}

}  // namespace

// Only the index is replaced. JAX never reads the fold's own value, whose zeros may differ in sign from the maximum's.
bool expand_arg_extrema(Computation& computation) {
  return computation.rewrite([&](Instruction& reader) -> Value {
    if (!reader.is(Opcode::kGetTupleElement) || reader.position() != 1) return nullptr;
    const Instruction& reduce = *reader.operands[0];
    const std::optional<Opcode> extremum = extremum_of(reduce);
    Builder builder(computation, &reduce);
    return extremum ? index_of_extremum(builder, reduce, *extremum) : nullptr;
  });
}

}  // namespace stretto
