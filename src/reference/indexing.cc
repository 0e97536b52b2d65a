// Operations whose addresses depend on values.
#include <limits>

#include "reference/array_function.h"
#include "reference/operations.h"
#include "reference/views.h"

namespace stretto::reference {
namespace {

// An unsigned index too large for int64_t is as far out of range as the largest one that fits.
int64_t index_at(const Literal& indices, int64_t position) {
  const int64_t index = indices.integer_at(position);
  return index < 0 && is_unsigned(indices.shape().type) ? std::numeric_limits<int64_t>::max() : index;
}

View clamped_window(const Dims& dims, const Dims& sizes, std::span<const Literal> starts) {
  View view{sizes, row_major_strides(dims)};
  for (size_t dim = 0; dim < dims.size(); ++dim) {
    view.offset += std::clamp<int64_t>(index_at(starts[dim], 0), 0, dims[dim] - sizes[dim]) * view.strides[dim];
  }
  return view;
}

enum class OutOfRange : uint8_t { kClamp, kDrop };

// For each index vector, the offset in the operand at which its window of `sizes` starts, or kNoElement.
Dims window_starts(const Indexing& indexing, const View& operand, const Dims& sizes, const Literal& indices,
                   OutOfRange out_of_range) {
  const Dims& indices_dims = indices.shape().dims;
  View batches{Dims(indices_dims.begin(), indices_dims.end() - 1), Dims(indices_dims.size() - 1)};
  for (size_t i = 0; i < indexing.indices_batching_dims.size(); ++i) {
    batches.strides[indexing.indices_batching_dims[i]] = operand.strides[indexing.operand_batching_dims[i]];
  }
  Dims starts = batches.offsets();
  int64_t position = 0;
  for (int64_t& start : starts) {
    bool in_range = true;
    for (int64_t dim : indexing.indexed_dims) {
      const int64_t index = index_at(indices, position++);
      const int64_t clamped = std::clamp<int64_t>(index, 0, operand.dims[dim] - sizes[dim]);
      in_range &= clamped == index;
      start += clamped * operand.strides[dim];
    }
    if (!in_range && out_of_range == OutOfRange::kDrop) start = kNoElement;
  }
  return starts;
}

// For each element of a gather's result or a scatter's updates, which have `dims`, its offset in the operand or
// kNoElement. Neither array is empty.
Dims operand_offsets(const Indexing& indexing, const Shape& operand_shape, const Literal& indices, const Dims& dims,
                     OutOfRange out_of_range) {
  const View operand = View::dense(operand_shape.dims);
  const Dims spanned =
      other_dims(operand_shape.rank(), joined(indexing.collapsed_dims, indexing.operand_batching_dims));
  Dims sizes(operand_shape.rank(), 1);
  View within_window{dims, Dims(dims.size())};
  for (size_t i = 0; i < spanned.size(); ++i) {
    sizes[spanned[i]] = dims[indexing.window_dims[i]];
    within_window.strides[indexing.window_dims[i]] = operand.strides[spanned[i]];
  }
  const Dims batch_dims = other_dims(std::ssize(dims), indexing.window_dims);
  const Dims batch_strides = row_major_strides(pick(dims, batch_dims));
  View which_window{dims, Dims(dims.size())};
  for (size_t i = 0; i < batch_dims.size(); ++i) which_window.strides[batch_dims[i]] = batch_strides[i];

  const Dims starts = window_starts(indexing, operand, sizes, indices, out_of_range);
  const Dims windows = which_window.offsets();
  Dims offsets = within_window.offsets();
  for (size_t i = 0; i < offsets.size(); ++i) {
    const int64_t start = starts[windows[i]];
    offsets[i] = start == kNoElement ? kNoElement : start + offsets[i];
  }
  return offsets;
}

// In order, combines element i of the updates into element offsets[i] of the targets.
void apply_updates(const Computation& body, Literals& targets, const Dims& offsets, std::span<const Literal> updates) {
  ArrayFunction combine(body);
  const size_t arrays = targets.size();
  std::vector<const std::byte*> inputs(2 * arrays);
  std::vector<std::byte*> outputs(arrays);
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    if (offsets[i] == kNoElement) continue;
    for (size_t array = 0; array < arrays; ++array) {
      inputs[array] = outputs[array] = element_at(targets[array], offsets[i]);
      inputs[arrays + array] = element_at(updates[array], i);
    }
    combine.run(inputs, outputs, 1);
  }
}

}  // namespace

Literal dynamic_slice(const Instruction& instruction, const Literals& operands) {
  const Literal& operand = operands[0];
  return materialized(operand,
                      clamped_window(operand.shape().dims, instruction.shape.dims, std::span(operands).subspan(1)));
}

Literal dynamic_update_slice(const Literals& operands) {
  Literal result = copy_of(operands[0]);
  const Dims& sizes = operands[1].shape().dims;
  copy_view(operands[1], View::dense(sizes), result,
            clamped_window(result.shape().dims, sizes, std::span(operands).subspan(2)));
  return result;
}

Literal gather(const Instruction& instruction, const Literal& operand, const Literal& indices) {
  if (operand.shape().elements() == 0) return Literal(instruction.shape);
  const Dims& dims = instruction.shape.dims;
  return elements_at(
      operand, operand_offsets(instruction.get<Indexing>(), operand.shape(), indices, dims, OutOfRange::kClamp), dims);
}

Literals scatter(const Instruction& instruction, const Literals& operands) {
  const size_t arrays = operands.size() / 2;
  const std::span updates = std::span(operands).subspan(arrays + 1);
  Literals results;
  for (size_t array = 0; array < arrays; ++array) results.push_back(copy_of(operands[array]));
  if (updates[0].shape().elements() == 0) return results;
  const Dims offsets = operand_offsets(instruction.get<Indexing>(), results[0].shape(), operands[arrays],
                                       updates[0].shape().dims, OutOfRange::kDrop);
  apply_updates(instruction.body(), results, offsets, updates);
  return results;
}

Literal select_and_scatter(const Instruction& instruction, const Literals& operands) {
  const Literal& operand = operands[0];
  const Shape& source_shape = operands[1].shape();
  const View input = View::dense(operand.shape().dims);
  ArrayFunction select(instruction.body(0));
  Dims selections(source_shape.elements(), kNoElement);
  Dims position(source_shape.rank());
  Dims candidates;
  for (int64_t& selected : selections) {
    window_offsets(instruction.get<Window>().dims, input, position, candidates);
    for (int64_t candidate : candidates) {
      if (candidate == kNoElement) continue;
      const bool stays = selected != kNoElement && select.holds(std::array<const std::byte*, 2>{
                                                       element_at(operand, selected), element_at(operand, candidate)});
      if (!stays) selected = candidate;
    }
    next_index(position, source_shape.dims);
  }
  Literals results = {filled(operands[2], input.dims)};
  apply_updates(instruction.body(1), results, selections, std::span(operands).subspan(1, 1));
  return results[0];
}

}  // namespace stretto::reference
