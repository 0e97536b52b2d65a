#include "passes/sort_keys.h"

#include "ir/float_format.h"
#include "numerics/comparator.h"

namespace stretto {
namespace {

// The comparator's values for every element at once, taken as its left side.
class ArrayValues {
 public:
  ArrayValues(Builder& builder, const Instruction& sort) : builder_(builder), sort_(sort), made_(sort.body().size()) {}

  Value of(const Instruction& scalar) {
    if (made_[scalar.id] == nullptr) made_[scalar.id] = make(scalar);
    return made_[scalar.id];
  }

 private:
  Value make(const Instruction& scalar) {
    const Dims& dims = sort_.operands[0]->shape.dims;
    if (scalar.is(Opcode::kParameter)) return sort_.operands[scalar.position() / 2];
    if (scalar.is(Opcode::kConstant)) return builder_.broadcast(builder_.constant(scalar.literal()), dims);
    Values operands;
    for (const Instruction* operand : scalar.operands) operands.push_back(of(*operand));
    return builder_.make(scalar.opcode, Shape{scalar.shape.type, dims}, std::move(operands), scalar.attributes);
  }

  Builder& builder_;
  const Instruction& sort_;
  Values made_;
};

// The keys are the last of the operands.
std::unique_ptr<Computation> comparator_on(const Values& operands, const std::vector<KeyExpression>& keys) {
  auto body = std::make_unique<Computation>();
  for (size_t i = 0; i < 2 * operands.size(); ++i) body->add_parameter({operands[i / 2]->shape.type});
  Builder builder(*body);
  Value less = nullptr;
  for (size_t i = keys.size(), operand = operands.size() - 1; i-- > 0; --operand) {
    const auto compare = [&](Direction direction) {
      return builder.make(Opcode::kCompare, {body->parameters[2 * operand], body->parameters[2 * operand + 1]},
                          Comparison{direction, keys[i].total_order});
    };
    const Value strict = compare(keys[i].descending ? Direction::kGt : Direction::kLt);
    less = less == nullptr
               ? strict
               : builder.binary(Opcode::kOr, strict, builder.binary(Opcode::kAnd, compare(Direction::kEq), less));
  }
  body->results = {less};
  return body;
}

}  // namespace

Replacement hoist_sort_keys(Builder& builder, const Instruction& sort) {
  const std::optional<std::vector<KeyExpression>> keys = key_expressions(sort.body());
  if (!keys || sort_keys(sort.body())) return std::nullopt;
  ArrayValues values(builder, sort);
  Values operands = sort.operands;
  for (const KeyExpression& key : *keys) {
    const ElementType type = key.value->shape.type;
    const bool needs_widening = is_float(type) && !key.total_order && !float_format(type).has_infinity();
    operands.push_back(builder.convert(values.of(*key.value), needs_widening ? ElementType::kF32 : type));
  }
  const Value keyed = builder.make(Opcode::kSort, operands, sort.attributes, only_body(comparator_on(operands, *keys)));
  Values results = builder.results(keyed);
  results.resize(sort.operands.size());
  return results;
}

}  // namespace stretto
