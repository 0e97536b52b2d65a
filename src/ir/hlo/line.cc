#include "ir/hlo/line.h"

namespace stretto::hlo {
namespace {

Dims major_to_minor(const Dims& layout) { return {layout.rbegin(), layout.rend()}; }

}  // namespace

const WrittenShape& written_shape(const Line& line) {
  if (!line.written) fail(ErrorCode::kInvalidArgument, "expected a shape before '{}'", line.opcode);
  return *line.written;
}

Builder::Values values_of(Builder& builder, std::span<const NamedValue* const> operands) {
  Builder::Values values;
  for (const NamedValue* operand : operands) {
    for (const Leaf& leaf : operand->leaves) values.push_back(builder.result(leaf.instruction, leaf.result));
  }
  return values;
}

Leaves results_of(Instruction* instruction) {
  Leaves leaves;
  for (int i = 0; i < instruction->shape.result_count(); ++i) leaves.push_back({instruction, i});
  return leaves;
}

Leaves as_leaves(const Builder::Values& values) {
  Leaves leaves;
  for (Instruction* value : values) leaves.push_back({value});
  return leaves;
}

Instruction* to_memory_order(Builder& builder, Instruction* array, const Dims& layout) {
  return layout.empty() ? array : builder.transpose(array, major_to_minor(layout));
}

Instruction* from_memory_order(Builder& builder, Instruction* array, const Dims& layout) {
  return layout.empty() ? array : builder.transpose(array, inverse_permutation(major_to_minor(layout)));
}

Shape in_memory_order(const Shape& shape, const Dims& layout) {
  return layout.empty() ? shape : Shape{shape.type, pick(shape.dims, major_to_minor(layout))};
}

}  // namespace stretto::hlo
