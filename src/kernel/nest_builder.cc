#include "kernel/nest_builder.h"

#include "numerics/scalar_operators.h"
#include "passes/fusibility.h"

namespace stretto {

Affine flatten(const Index& index, const Dims& dims) {
  Affine position;
  for (size_t i = 0; i < dims.size(); ++i) position = position * dims[i] + index[i];
  return position;
}

Affine NestBuilder::quotient(const Affine& index, int64_t divisor) {
  Affine whole;
  Affine rest(index.constant);
  for (const auto& [atom, scale] : index.terms) {
    if (scale % divisor == 0) {
      whole.terms.push_back({atom, scale / divisor});
    } else {
      rest.terms.push_back({atom, scale});
    }
  }
  const Interval range = nest_.range_of(rest);
  const int64_t least = floor_div(range.low, divisor);
  const int64_t most = floor_div(range.high, divisor);
  if (least == most) return whole + least;

  for (const auto& [atom, scale] : rest.terms) {
    if (wanted_split_ || !atom.is_variable() || divisor % scale != 0) continue;
    const int64_t inner = divisor / std::abs(scale);
    const int64_t extent = nest_.variables[atom.variable_number()].extent;
    if (extent > inner && extent % inner == 0) wanted_split_ = Split{atom.variable_number(), inner};
  }
  rest.constant -= least * divisor;
  const bool narrow = nest_.range_of(rest).fits_32_bits() && divisor <= INT32_MAX;
  const Scalar dividend = index_value(rest, narrow ? ScalarType::kI32 : ScalarType::kI64);
  return whole + least + as_index(apply_op(ScalarOp::kUnsignedDiv, dividend, divisor), {0, most - least});
}

Index NestBuilder::reshape(const Index& index, const Dims& from, const Dims& to) {
  if (from == to) return index;
  Index result(to.size());
  for_each_reshape_group(from, to, [&](size_t first_from, size_t last_from, size_t first_to, size_t last_to) {
    Affine position;
    for (size_t i = first_from; i < last_from; ++i) position = position * from[i] + index[i];
    for (size_t j = last_to - 1; j > first_to; --j) {
      const Affine outer = quotient(position, to[j]);
      result[j] = position - outer * to[j];
      position = outer;
    }
    result[first_to] = position;
  });
  return result;
}

Affine NestBuilder::clamped(Element element, ElementType type, int64_t limit) {
  if (limit == 0) return 0;
  const bool narrow = bit_width(type) <= 32 && limit <= INT32_MAX;
  Scalar value = convert(element, type, integer_type(narrow ? 32 : 64, is_signed(type))).value;
  value = is_signed(type) ? signed_min(signed_max(value, 0), limit) : unsigned_min(value, limit);
  return as_index(value, {0, limit});
}

Affine NestBuilder::as_index(Scalar value, Interval range) {
  if (value.is_constant()) return static_cast<int64_t>(value.node().immediate);
  nest_.node_ranges.emplace(Atom::node(value.id), range);
  return Affine(Atom::node(value.id));
}

Scalar NestBuilder::in_range(const Affine& index, int64_t limit) {
  const Interval range = nest_.range_of(index);
  if (range.within(limit)) return graph().boolean(true);
  if (range.high < 0 || range.low >= limit) return graph().boolean(false);
  return input(ScalarType::kBool, {.kind = Leaf::Kind::kInRange, .index = index, .limit = limit});
}

Scalar NestBuilder::index_value(const Affine& index, ScalarType type) {
  if (index.is_constant()) return graph().integer(type, index.constant);
  return input(type, {.kind = Leaf::Kind::kIndex, .index = index});
}

Element NestBuilder::index_element(const Affine& index, ElementType type) {
  if (nest_.range_of(index).fits_32_bits() && scalar_type(type) != ScalarType::kI64) {
    return convert({index_value(index, ScalarType::kI32)}, ElementType::kS32, type);
  }
  return convert({index_value(index, ScalarType::kI64)}, ElementType::kS64, type);
}

Element NestBuilder::load(Leaf::Kind kind, int array, const Shape& shape, const Affine& position, int32_t guard) {
  const ElementType type = shape.type;
  const int64_t limit = guard < 0 ? 0 : shape.bytes() / byte_width(scalar_type(type));
  const auto load_scalar = [&](const Affine& offset) {
    return input(scalar_type(type), {.kind = kind, .index = offset, .array = array, .limit = limit, .guard = guard});
  };
  if (!is_complex(type)) return {load_scalar(position)};
  return {load_scalar(position * 2), load_scalar(position * 2 + 1)};
}

Element NestBuilder::carried(ElementType type) {
  const auto fresh = [&] {
    return input(scalar_type(type), {.kind = Leaf::Kind::kCarried, .limit = static_cast<int64_t>(nest_.leaves.size())});
  };
  return {fresh(), is_complex(type) ? fresh() : Scalar{}};
}

Scalar NestBuilder::input(ScalarType type, Leaf leaf) {
  Scalar& node = inputs_[{type, leaf}];
  if (!node) {
    node = graph().input(type, nest_.leaves.size());
    nest_.leaves.push_back(std::move(leaf));
  }
  return node;
}

void add_store(std::vector<Store>& stores, int array, const Affine& position, Element element) {
  stores.push_back({array, element.imag ? position * 2 : position, element.value.id});
  if (element.imag) stores.push_back({array, position * 2 + 1, element.imag.id});
}

Element select(Scalar condition, Element if_true, Element if_false) {
  return {select(condition, if_true.value, if_false.value),
          if_true.imag ? select(condition, if_true.imag, if_false.imag) : Scalar{}};
}

}  // namespace stretto
