// The shapes of operations that move elements about.
#include "ir/shape_rules.h"

namespace stretto::shape_rules {
namespace {

void require_starts(const Instruction& instruction, size_t first, int64_t rank) {
  require_count(instruction.operands.size() - first, rank, "start indices");
  for (size_t i = first; i < instruction.operands.size(); ++i) {
    const Shape& start = array_operand(instruction, i);
    require(start.rank() == 0 && is_integer(start.type), "start indices must be integer scalars");
  }
}

void require_window_fits(const Dims& sizes, const Dims& extents) {
  require_count(sizes.size(), extents.size(), "slice dimensions");
  for (size_t i = 0; i < sizes.size(); ++i) {
    require(sizes[i] >= 0 && sizes[i] <= extents[i], "a slice of size {} does not fit a dimension of size {}", sizes[i],
            extents[i]);
  }
}

// Checks what gather and scatter share, and returns the operand dimensions that a window spans.
Dims check_indexing(const Indexing& indexing, const Shape& operand, const Shape& indices) {
  require(is_integer(indices.type) && indices.rank() >= 1, "the indices must be integers of rank 1 or more");
  require_count(indexing.indexed_dims.size(), indices.dims.back(), "indexed dimensions");
  const Dims dropped = joined(indexing.collapsed_dims, indexing.operand_batching_dims);
  require_dims(dropped, operand.rank(), "collapsed and batching dimensions");
  require_dims(joined(indexing.indexed_dims, indexing.operand_batching_dims), operand.rank(),
               "indexed and batching dimensions");
  require_dims(indexing.indices_batching_dims, indices.rank() - 1, "batching dimensions of the indices");
  require(pick(operand.dims, indexing.operand_batching_dims) == pick(indices.dims, indexing.indices_batching_dims),
          "the batching dimensions of the operand and the indices differ");
  Dims spanned = other_dims(operand.rank(), dropped);
  require_count(indexing.window_dims.size(), spanned.size(), "window dimensions");
  require_ascending_dims(indexing.window_dims, indices.rank() - 1 + std::ssize(spanned), "window dimensions");
  return spanned;
}

// The dimensions of a gather's result or a scatter's updates.
Dims windows_by_index(const Indexing& indexing, const Dims& window_sizes, const Shape& indices) {
  Dims dims(indices.rank() - 1 + window_sizes.size());
  auto window = window_sizes.begin();
  auto batch = indices.dims.begin();
  for (int64_t i = 0; i < std::ssize(dims); ++i) dims[i] = contains(indexing.window_dims, i) ? *window++ : *batch++;
  return dims;
}

}  // namespace

Shape broadcast(const Instruction& instruction) {
  const Shape& operand = array_operand(instruction, 0);
  const Shape& result = stated_array(instruction);
  const Dims& placement = attributes_of<Dimensions>(instruction).dims;
  require_ascending_dims(placement, result.rank(), "dimensions");
  require_shape(operand, {operand.type, pick(result.dims, placement)}, "its operand");
  return result.with_type(operand.type);
}

Shape concatenate(const Instruction& instruction) {
  Shape result = array_operand(instruction, 0);
  const int64_t dim = attributes_of<Position>(instruction).value;
  require_dims({dim}, result.rank(), "dimension");
  for (size_t i = 1; i < instruction.operands.size(); ++i) {
    const Shape& piece = array_operand(instruction, i);
    Shape expected = result;
    if (piece.rank() == result.rank()) expected.dims[dim] = piece.dims[dim];
    require_shape(piece, expected, "an operand");
    result.dims[dim] = checked_add(result.dims[dim], piece.dims[dim]);
  }
  return result;
}

Shape dynamic_slice(const Instruction& instruction) {
  const Shape& operand = array_operand(instruction, 0);
  require_starts(instruction, 1, operand.rank());
  require_window_fits(stated_array(instruction).dims, operand.dims);
  return instruction.shape.with_type(operand.type);
}

Shape dynamic_update_slice(const Instruction& instruction) {
  const Shape& operand = array_operand(instruction, 0);
  const Shape& update = array_operand(instruction, 1);
  require_shape(update, update.with_type(operand.type), "the update");
  require_starts(instruction, 2, operand.rank());
  require_window_fits(update.dims, operand.dims);
  return operand;
}

Shape gather(const Instruction& instruction) {
  const Shape& operand = array_operand(instruction, 0);
  const Shape& indices = array_operand(instruction, 1);
  const auto& indexing = attributes_of<Indexing>(instruction);
  const Dims spanned = check_indexing(indexing, operand, indices);
  require_window_fits(indexing.slice_sizes, operand.dims);
  for (int64_t dim : other_dims(operand.rank(), spanned)) {
    require(indexing.slice_sizes[dim] <= 1, "the slice size of a collapsed or batching dimension must be at most 1");
  }
  return {operand.type, windows_by_index(indexing, pick(indexing.slice_sizes, spanned), indices)};
}

Shape scatter(const Instruction& instruction) {
  const size_t count = instruction.operands.size() / 2;
  require(count >= 1 && instruction.operands.size() % 2 == 1, "it takes arrays, indices, and an update for each array");
  const Shape& operand = array_operand(instruction, 0);
  const Shape& indices = array_operand(instruction, count);
  const Shape& update = array_operand(instruction, count + 1);
  const auto& indexing = attributes_of<Indexing>(instruction);
  const Dims spanned = check_indexing(indexing, operand, indices);
  require_count(update.rank(), indices.rank() - 1 + spanned.size(), "dimensions of the updates");
  const Dims window_sizes = pick(update.dims, indexing.window_dims);
  require_window_fits(window_sizes, pick(operand.dims, spanned));
  const Dims update_dims = windows_by_index(indexing, window_sizes, indices);
  Shapes results, scalars;
  for (size_t i = 0; i < count; ++i) {
    const Shape& array = array_operand(instruction, i);
    require_shape(array, operand.with_type(array.type), "an operand");
    require_shape(array_operand(instruction, count + 1 + i), {array.type, update_dims}, "the updates");
    results.push_back(array);
    scalars.push_back({array.type});
  }
  require_signature(instruction.body(), joined(scalars, scalars), scalars);
  return Shape::of_results(std::move(results));
}

Shape pad(const Instruction& instruction) {
  Shape result = array_operand(instruction, 0);
  require_shape(array_operand(instruction, 1), {result.type}, "the padding value");
  const auto& [low, high, interior] = attributes_of<Padding>(instruction);
  for (const Dims* amounts : {&low, &high, &interior})
    require_count(amounts->size(), result.rank(), "padded dimensions");
  for (int64_t i = 0; i < result.rank(); ++i) {
    require(interior[i] >= 0, "interior padding must not be negative");
    result.dims[i] = padded_extent(result.dims[i], low[i], high[i], interior[i]);
  }
  return result;
}

Shape reshape(const Instruction& instruction) {
  const Shape& operand = array_operand(instruction, 0);
  require_count(stated_array(instruction).elements(), operand.elements(), "elements");
  return instruction.shape.with_type(operand.type);
}

Shape reverse(const Instruction& instruction) {
  const Shape& operand = array_operand(instruction, 0);
  require_ascending_dims(attributes_of<Dimensions>(instruction).dims, operand.rank(), "dimensions");
  return operand;
}

Shape slice(const Instruction& instruction) {
  Shape result = array_operand(instruction, 0);
  const auto& [starts, limits, strides] = attributes_of<Slice>(instruction);
  for (const Dims* bounds : {&starts, &limits, &strides})
    require_count(bounds->size(), result.rank(), "sliced dimensions");
  for (int64_t i = 0; i < result.rank(); ++i) {
    require(starts[i] >= 0 && starts[i] <= limits[i] && limits[i] <= result.dims[i] && strides[i] > 0,
            "[{}:{}:{}] is no slice of a dimension of size {}", starts[i], limits[i], strides[i], result.dims[i]);
    result.dims[i] = starts[i] == limits[i] ? 0 : (limits[i] - starts[i] - 1) / strides[i] + 1;
  }
  return result;
}

Shape transpose(const Instruction& instruction) {
  const Shape& operand = array_operand(instruction, 0);
  const Dims& permutation = attributes_of<Dimensions>(instruction).dims;
  require_count(permutation.size(), operand.rank(), "dimensions");
  require_dims(permutation, operand.rank(), "dimensions");
  return {operand.type, pick(operand.dims, permutation)};
}

}  // namespace stretto::shape_rules
