#include "passes/patterns.h"
#include "passes/simplify_rules.h"

namespace stretto {
namespace {

Values operands_from(const Instruction& instruction, int first) {
  return {instruction.operands.begin() + first, instruction.operands.end()};
}

// Whether an index of this type can be compared with `last` as it is.
bool holds_bound(ElementType type, int64_t last) { return last <= range_of_type(type).high; }

// A scan over an arange reads its counter.
Value dynamic_slice_of_iota(Builder& builder, const Instruction& iota, Value start, const Shape& shape) {
  const int64_t last = iota.shape.dims[0] - shape.dims[0];
  if (!is_integer(shape.type) || !holds_bound(start->shape.type, last)) return nullptr;
  Value clamped = builder.make(
      Opcode::kClamp, {full_of_integer(builder, start->shape, 0), start, full_of_integer(builder, start->shape, last)});
  Value first = builder.broadcast(builder.convert(clamped, shape.type), shape.dims);
  return builder.binary(Opcode::kAdd, builder.iota(shape, 0), first);
}

Value simplify_dynamic_slice(Builder& builder, const Instruction& slice) {
  Value operand = slice.operands[0];
  const Values starts = operands_from(slice, 1);
  const Dims& sizes = slice.shape.dims;
  if (const std::optional<Dims> fixed = constant_starts(starts, operand->shape.dims, sizes)) {
    Dims limits = *fixed;
    for (size_t dim = 0; dim < sizes.size(); ++dim) limits[dim] += sizes[dim];
    return builder.slice(operand, *fixed, std::move(limits));
  }
  if (operand->is(Opcode::kBroadcast)) {
    const Dims& placement = operand->dimensions();
    Value source = builder.dynamic_slice(operand->operands[0], pick(starts, placement), pick(sizes, placement));
    return builder.broadcast(source, sizes, placement);
  }
  if (operand->is(Opcode::kIota)) return dynamic_slice_of_iota(builder, *operand, starts[0], slice.shape);
  const bool reads_update = operand->is(Opcode::kDynamicUpdateSlice) && operand->operands[1]->shape == slice.shape;
  return reads_update && operands_from(*operand, 2) == starts ? operand->operands[1] : nullptr;
}

// With constant starts it mostly stays, since it works in place where a concatenation would copy.
Value simplify_dynamic_update_slice(Builder& builder, const Instruction& instruction) {
  Value operand = instruction.operands[0];
  Value update = instruction.operands[1];
  if (update->shape == operand->shape) return update;
  const Values starts = operands_from(instruction, 2);
  if (update->is(Opcode::kDynamicSlice) && update->operands == joined({operand}, starts)) return operand;
  if (!operand->is(Opcode::kBroadcast) || operand->operands[0]->shape.rank() != 0) return nullptr;
  const std::optional<Dims> low = constant_starts(starts, operand->shape.dims, update->shape.dims);
  if (!low) return nullptr;
  Dims high = operand->shape.dims;
  for (size_t dim = 0; dim < high.size(); ++dim) high[dim] -= (*low)[dim] + update->shape.dims[dim];
  return builder.pad(update, operand->operands[0], {*low, std::move(high), {}});
}

bool is_single_index(Value indices) { return indices->shape.elements() == indices->shape.dims.back(); }

// One start for each dimension of the operand, from the only index vector.
Values starts_of(Builder& builder, const Indexing& indexing, Value indices, int64_t rank) {
  Value components = builder.reshape(indices, {indices->shape.elements()});
  Values starts(rank, full_of_integer(builder, {indices->shape.type}, 0));
  for (int64_t i = 0; i < std::ssize(indexing.indexed_dims); ++i) {
    starts[indexing.indexed_dims[i]] = builder.reshape(builder.slice_along(components, 0, i, i + 1), {});
  }
  return starts;
}

// For a list of constant indices that rise evenly along one collapsed dimension.
Value gather_as_slice(Builder& builder, const Instruction& gather) {
  Value operand = gather.operands[0];
  Value indices = gather.operands[1];
  const Indexing& indexing = gather.get<Indexing>();
  if (!indices->is(Opcode::kConstant) || indices->shape.rank() != 2 || indexing.indexed_dims.size() != 1 ||
      indexing.collapsed_dims != indexing.indexed_dims || !indexing.operand_batching_dims.empty()) {
    return nullptr;
  }
  const int64_t dim = indexing.indexed_dims[0];
  const int64_t count = indices->shape.dims[0];
  const Literal& list = indices->literal();
  Slice bounds{Dims(operand->shape.rank(), 0), indexing.slice_sizes, Dims(operand->shape.rank(), 1)};
  for (int64_t i = 0; i < count; ++i) {
    const int64_t index = list.integer_at(i);
    if (index < 0 || index >= operand->shape.dims[dim]) return nullptr;
    if (i == 0) bounds.starts[dim] = index;
    if (i == 1) bounds.strides[dim] = index - bounds.starts[dim];
    if (bounds.strides[dim] <= 0 || index != bounds.starts[dim] + i * bounds.strides[dim]) return nullptr;
    bounds.limits[dim] = index + 1;
  }
  Dims permutation = other_dims(operand->shape.rank(), {dim});
  permutation.insert(permutation.begin() + other_dims(gather.shape.rank(), indexing.window_dims)[0], dim);
  return builder.transpose(builder.slice(operand, bounds.starts, bounds.limits, bounds.strides), permutation);
}

Value simplify_gather(Builder& builder, const Instruction& gather) {
  Value operand = gather.operands[0];
  if (operand->is(Opcode::kBroadcast) && operand->operands[0]->shape.rank() == 0) {
    return builder.broadcast(operand->operands[0], gather.shape.dims);
  }
  if (!is_single_index(gather.operands[1])) return gather_as_slice(builder, gather);
  const Indexing& indexing = gather.get<Indexing>();
  Dims sizes = indexing.slice_sizes;
  for (int64_t dim : joined(indexing.collapsed_dims, indexing.operand_batching_dims)) sizes[dim] = 1;
  const Values starts = starts_of(builder, indexing, gather.operands[1], operand->shape.rank());
  return builder.reshape(builder.dynamic_slice(operand, starts, std::move(sizes)), gather.shape.dims);
}

Value window_fits(Builder& builder, const Values& starts, const Dims& extents, const Dims& sizes) {
  Value fits = full_of_integer(builder, {ElementType::kPred}, 1);
  const auto require = [&](Direction direction, Value start, int64_t bound) {
    Value holds = builder.compare(direction, start, full_of_integer(builder, start->shape, bound));
    fits = builder.binary(Opcode::kAnd, fits, holds);
  };
  for (size_t dim = 0; dim < starts.size(); ++dim) {
    const int64_t last = extents[dim] - sizes[dim];
    require(Direction::kGe, starts[dim], 0);
    if (holds_bound(starts[dim]->shape.type, last)) require(Direction::kLe, starts[dim], last);
  }
  return fits;
}

// With one index, it updates one window. If that is out of range, the clamped window is written back as it was.
Replacement simplify_scatter(Builder& builder, const Instruction& scatter) {
  const int count = scatter.shape.result_count();
  if (!is_single_index(scatter.operands[count])) return std::nullopt;
  const Indexing& indexing = scatter.get<Indexing>();
  const Shape& shape = scatter.shape.result(0);
  const Dims spanned = other_dims(shape.rank(), joined(indexing.collapsed_dims, indexing.operand_batching_dims));
  Values updates = operands_from(scatter, count + 1);
  Dims sizes(shape.rank(), 1);
  for (size_t i = 0; i < spanned.size(); ++i) sizes[spanned[i]] = updates[0]->shape.dims[indexing.window_dims[i]];

  const Values starts = starts_of(builder, indexing, scatter.operands[count], shape.rank());
  Values windows;
  for (int i = 0; i < count; ++i) windows.push_back(builder.dynamic_slice(scatter.operands[i], starts, sizes));
  for (Value& update : updates) update = builder.reshape(update, sizes);
  Values results = map_body(builder, scatter.body(), joined(windows, updates));
  Value fits = builder.broadcast(window_fits(builder, starts, shape.dims, sizes), sizes);
  for (int i = 0; i < count; ++i) {
    results[i] =
        builder.dynamic_update_slice(scatter.operands[i], builder.select(fits, results[i], windows[i]), starts);
  }
  return results;
}

}  // namespace

Replacement simplify_indexing(Builder& builder, const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kDynamicSlice:
      return replace_with(simplify_dynamic_slice(builder, instruction));
    case Opcode::kDynamicUpdateSlice:
      return replace_with(simplify_dynamic_update_slice(builder, instruction));
    case Opcode::kGather:
      return replace_with(simplify_gather(builder, instruction));
    default:
      return simplify_scatter(builder, instruction);
  }
}

}  // namespace stretto
