// The shapes of collectives and of the operations that carry shardings.
#include "ir/collectives.h"
#include "ir/shape_rules.h"

namespace stretto::shape_rules {
namespace {

using enum Opcode;

Shape exchanged(const Instruction& instruction, size_t index) {
  const auto& attributes = instruction.get<Collective>();
  Shape shape = array_operand(instruction, index);
  if (has_combiner(instruction.opcode)) {
    require(contains(std::span(kCombiners), attributes.combiner), "{} is no combiner", name_of(attributes.combiner));
    Instruction element{kParameter, {shape.type}};
    elementwise({attributes.combiner, {}, {&element, &element}});
  }
  if (!has_collective_dims(instruction.opcode)) return shape;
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

// (input, output, input offsets, send sizes, output offsets, receive sizes)
Shape ragged_all_to_all(const Instruction& instruction) {
  const Shape& input = array_operand(instruction, 0);
  const Shape& output = array_operand(instruction, 1);
  require(input.type == output.type && input.rank() > 0 && input.rank() == output.rank() &&
              std::equal(input.dims.begin() + 1, input.dims.end(), output.dims.begin() + 1),
          "its input {} and output {} may differ only in their number of rows", to_string(input), to_string(output));
  const Shape& offsets = array_operand(instruction, 2);
  const int64_t members = instruction.get<Collective>().group_size();
  require(is_integer(offsets.type) && offsets.rank() > 0 && offsets.dims[0] % members == 0,
          "its offsets must be integers, equally many for each of {} devices, not {}", members, to_string(offsets));
  for (size_t i = 3; i < 6; ++i) {
    const Shape& other = array_operand(instruction, i);
    require(is_integer(other.type) && other.dims == offsets.dims, "operand {} must be like the offsets, {}, not {}", i,
            to_string(offsets), to_string(other));
  }
  return output;
}

// What the body of a manual sees of an array.
Shape local_shape(Shape shape, const Sharding& sharding, const Axes& manual_axes) {
  require_count(sharding.dims.size(), shape.rank(), "dimensions in a sharding");
  for (int64_t dim = 0; dim < shape.rank(); ++dim) {
    for (const Axis& axis : sharding.dims[dim].axes) {
      for (const Axis& manual : manual_axes) {
        const int64_t end =
            std::min(checked_multiply(axis.size, axis.stride), checked_multiply(manual.size, manual.stride));
        const int64_t shared = end / std::max<int64_t>({axis.stride, manual.stride, 1});
        if (shared > 1) shape.dims[dim] = ceil_div(shape.dims[dim], shared);
      }
    }
  }
  return shape;
}

}  // namespace

Shape collective(const Instruction& instruction) {
  const auto& attributes = attributes_of<Collective>(instruction);
  require(attributes.group_size() > 0, "a group is empty");
  const size_t members = instruction.is(kCollectivePermute) ? 2 : attributes.group_size();
  for (const Dims& group : *attributes.groups) require_count(group.size(), members, "devices in each group");
  if (instruction.is(kRaggedAllToAll)) return ragged_all_to_all(instruction);
  require(!instruction.operands.empty(), "it has no operands");
  Shapes results;
  for (size_t i = 0; i < instruction.operands.size(); ++i) results.push_back(exchanged(instruction, i));
  return Shape::of_results(results);
}

Shape manual(const Instruction& instruction) {
  const auto& attributes = attributes_of<Manual>(instruction);
  const int results = instruction.shape.result_count();
  require_count(attributes.operand_shardings.size(), instruction.operands.size(), "operand shardings");
  require_count(attributes.result_shardings.size(), results, "result shardings");
  Shapes local_operands, local_results;
  for (size_t i = 0; i < instruction.operands.size(); ++i)
    local_operands.push_back(
        local_shape(instruction.operands[i]->shape, attributes.operand_shardings[i], attributes.axes));
  for (int i = 0; i < results; ++i)
    local_results.push_back(local_shape(instruction.shape.result(i), attributes.result_shardings[i], attributes.axes));
  require_signature(instruction.body(), local_operands, local_results);
  return instruction.shape;
}

Shape sharding_constraint(const Instruction& instruction) {
  const Shape& shape = instruction.operands[0]->shape;
  require_count(attributes_of<Sharding>(instruction).dims.size(), shape.rank(), "dimensions in its sharding");
  return shape;
}

}  // namespace stretto::shape_rules
