// The shapes of collectives and of the operations that carry shardings.
#include "ir/shape_rules.h"

namespace stretto::shape_rules {
namespace {

using enum Opcode;

Shape exchanged(const Instruction& instruction, size_t index) {
  const auto& attributes = instruction.get<Collective>();
  Shape shape = array_operand(instruction, index);
  if (!instruction.is(kAllGather) && !instruction.is(kReduceScatter) && !instruction.is(kAllToAll)) return shape;
  require_count(attributes.dims.size(), instruction.operands.size(), "dimensions");
  require_dims({attributes.dims[index]}, shape.rank(), "dimension");
  int64_t& size = shape.dims[attributes.dims[index]];
  const int64_t members = attributes.group_size();
  if (instruction.is(kAllGather)) {
    size = checked_multiply(size, members);
  } else {
    require(size % members == 0, "{} elements do not split evenly among {} devices", size, members);
    if (instruction.is(kReduceScatter)) size /= members;
  }
  return shape;
}

}  // namespace

Shape collective(const Instruction& instruction) {
  require(attributes_of<Collective>(instruction).group_size() > 0, "a group is empty");
  if (instruction.is(kRaggedAllToAll)) return array_operand(instruction, 1);
  require(!instruction.operands.empty(), "it has no operands");
  Shapes results;
  for (size_t i = 0; i < instruction.operands.size(); ++i) results.push_back(exchanged(instruction, i));
  return Shape::of_results(results);
}

Shape manual(const Instruction& instruction) {
  const auto& attributes = attributes_of<Manual>(instruction);
  const size_t results = instruction.shape.result_count();
  require_count(attributes.operand_shardings.size(), instruction.operands.size(), "operand shardings");
  require_count(attributes.result_shardings.size(), results, "result shardings");
  require_count(instruction.body().parameters.size(), instruction.operands.size(), "parameters in its body");
  require_count(instruction.body().results.size(), results, "results in its body");
  return instruction.shape;
}

Shape sharding_constraint(const Instruction& instruction) {
  const Shape& shape = instruction.operands[0]->shape;
  require_count(attributes_of<Sharding>(instruction).dims.size(), shape.rank(), "dimensions in its sharding");
  return shape;
}

}  // namespace stretto::shape_rules
