#include "numerics/comparator.h"

#include <cmath>
#include <set>
#include <utility>

#include "ir/elements.h"
#include "ir/float_format.h"

namespace stretto {
namespace {

using Value = const Instruction*;
using Pairs = std::set<std::pair<Value, Value>>;

// Whether `right` is to the right side's parameters what `left` is to the left side's.
bool mirrors(Value left, Value right, Pairs& visited) {
  if (!visited.emplace(left, right).second) return true;
  if (left->opcode != right->opcode || left->shape != right->shape) return false;
  if (left->is(Opcode::kParameter)) return left->position() % 2 == 0 && right->position() == left->position() + 1;
  if (left->attributes != right->attributes) return false;
  return std::ranges::equal(left->operands, right->operands, [&](Value a, Value b) { return mirrors(a, b, visited); });
}

// The operand that is the left side's key, if the other is the right side's.
Value left_key(Value compare) {
  for (int side : {0, 1}) {
    Pairs visited;
    if (mirrors(compare->operands[side], compare->operands[1 - side], visited)) return compare->operands[side];
  }
  return nullptr;
}

bool is_compare(Value value, Direction direction) {
  return value->is(Opcode::kCompare) && value->get<Comparison>().direction == direction;
}

std::optional<KeyExpression> strict_comparison(Value value) {
  const bool is_greater = is_compare(value, Direction::kGt);
  if (!is_greater && !is_compare(value, Direction::kLt)) return std::nullopt;
  const Value key = left_key(value);
  if (key == nullptr || is_complex(key->shape.type)) return std::nullopt;
  return KeyExpression{key, is_greater == (key == value->operands[0]), value->get<Comparison>().total_order};
}

// If `value` is (the operands of `strict` are equal) and x: that x.
Value tie_breaker(Value value, Value strict) {
  if (!value->is(Opcode::kAnd)) return nullptr;
  for (int side : {0, 1}) {
    const Value tie = value->operands[side];
    if (is_compare(tie, Direction::kEq) && std::ranges::is_permutation(tie->operands, strict->operands) &&
        tie->get<Comparison>().total_order == strict->get<Comparison>().total_order) {
      return value->operands[1 - side];
    }
  }
  return nullptr;
}

bool is_zero(Value value) { return value->is(Opcode::kConstant) && element_bits(value->literal(), 0) == 0; }

bool is_positive_nan(Value value) {
  return value->is(Opcode::kConstant) && std::isnan(element_value(value->literal(), 0)) &&
         (element_bits(value->literal(), 0) & float_format(value->shape.type).sign_bit()) == 0;
}

bool selects_on(Value value, Direction direction) {
  return value->is(Opcode::kSelect) && is_compare(value->operands[0], direction) &&
         !value->operands[0]->get<Comparison>().total_order;
}

// If `value` is (x != x ? NaN : x == 0 ? 0 : x): that x.
Value canonicalised(Value value) {
  if (!selects_on(value, Direction::kNe) || !is_positive_nan(value->operands[1])) return nullptr;
  const Value inner = value->operands[2];
  if (!selects_on(inner, Direction::kEq) || !is_zero(inner->operands[1])) return nullptr;
  const Value x = inner->operands[2];
  const auto& nan_test = value->operands[0]->operands;
  const auto& zero_test = inner->operands[0]->operands;
  return nan_test[0] == x && nan_test[1] == x && zero_test[0] == x && is_zero(zero_test[1]) ? x : nullptr;
}

}  // namespace

std::optional<std::vector<KeyExpression>> key_expressions(const Computation& comparator) {
  std::vector<KeyExpression> keys;
  for (Value rest = comparator.results[0]; rest != nullptr;) {
    Value strict = std::exchange(rest, nullptr);
    if (strict->is(Opcode::kOr)) {
      const auto& choices = strict->operands;
      const int side = choices[0]->is(Opcode::kCompare) ? 0 : 1;
      strict = choices[side];
      if (strict->is(Opcode::kCompare)) rest = tie_breaker(choices[1 - side], strict);
      if (rest == nullptr) return std::nullopt;
    }
    const std::optional<KeyExpression> key = strict_comparison(strict);
    if (!key) return std::nullopt;
    keys.push_back(*key);
  }
  return keys;
}

std::optional<SortKey> as_sort_key(const KeyExpression& key) {
  using Order = SortKey::Order;
  const ElementType type = key.value->shape.type;
  Value source = key.value;
  Order order = is_float(type) && !key.total_order ? Order::kPartial : Order::kTotal;
  if (const Value x = is_float(type) ? canonicalised(source) : nullptr) {
    source = x;
    if (order == Order::kTotal) order = Order::kCanonical;
  }
  if (!source->is(Opcode::kParameter)) return std::nullopt;
  if (order != Order::kTotal && !float_format(type).has_infinity()) return std::nullopt;
  return SortKey{static_cast<int>(source->position() / 2), order, key.descending};
}

std::optional<std::vector<SortKey>> sort_keys(const Computation& comparator) {
  const std::optional<std::vector<KeyExpression>> expressions = key_expressions(comparator);
  if (!expressions) return std::nullopt;
  std::vector<SortKey> keys;
  for (const KeyExpression& expression : *expressions) {
    const std::optional<SortKey> key = as_sort_key(expression);
    if (!key) return std::nullopt;
    keys.push_back(*key);
  }
  return keys;
}

}  // namespace stretto
