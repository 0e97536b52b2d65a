// The part of `canonical.h` that turns layouts into transposes.
#include "ir/canonical.h"

namespace stretto::canonical {
namespace {

Dims major_to_minor(const Dims& layout) { return {layout.rbegin(), layout.rend()}; }

}  // namespace

Shape in_memory_order(const Shape& shape, const Dims& layout) {
  return layout.empty() ? shape : Shape{shape.type, pick(shape.dims, major_to_minor(layout))};
}

Value to_memory_order(Builder& builder, Value array, const Dims& layout) {
  return layout.empty() ? array : builder.transpose(array, major_to_minor(layout));
}

Value from_memory_order(Builder& builder, Value array, const Dims& layout) {
  return layout.empty() ? array : builder.transpose(array, inverse_permutation(major_to_minor(layout)));
}

Values custom_call(Builder& builder, Values operands, std::vector<Shape> results, const CustomCall& call) {
  for (size_t i = 0; i < operands.size(); ++i)
    operands[i] = to_memory_order(builder, operands[i], call.operand_layouts[i]);
  for (size_t i = 0; i < results.size(); ++i) results[i] = in_memory_order(results[i], call.result_layouts[i]);
  Values values = builder.results(
      builder.make(Opcode::kCustomCall, Shape::of_results(std::move(results)), std::move(operands), call));
  for (size_t i = 0; i < values.size(); ++i) values[i] = from_memory_order(builder, values[i], call.result_layouts[i]);
  return values;
}

}  // namespace stretto::canonical
