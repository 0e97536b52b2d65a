#include "ir/hlo/line.h"

#include "ir/graph_budget.h"

namespace stretto::hlo {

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

NamedValue element_of(Builder& builder, const NamedValue& tuple, int64_t index) {
  const LeafRange range = find_part(tuple.written.shape, {index}, tuple.has_flat_shape);
  GraphBudget::spend(tuple.written.shape.parts[index]);
  NamedValue element{{tuple.written.shape.parts[index]}};
  for (int64_t i = range.first; i < range.first + range.count; ++i) {
    const Leaf& leaf = tuple.leaves[i];
    element.written.layouts.push_back(tuple.written.layouts[i]);
    element.leaves.push_back(range.count == 1 ? Leaf{builder.result(leaf.instruction, leaf.result)} : leaf);
  }
  return element;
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

}  // namespace stretto::hlo
