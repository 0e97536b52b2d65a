#include "passes/patterns.h"
#include "passes/simplify_rules.h"

namespace stretto {
namespace {

// Each link in a chain of concatenations copies the operands so far, so their number must stay small.
constexpr int64_t kMaxFlattenedOperands = 32;
// A slice that leads further down a chain stays as it is, or each of a long chain's slices would follow all of it.
constexpr int kMaxFollowedLinks = 128;

bool all_equal_to(const Dims& values, int64_t wanted) {
  return std::count(values.begin(), values.end(), wanted) == std::ssize(values);
}

bool none_negative(const Padding& padding) {
  const Dims edges = joined(padding.low, padding.high);
  return std::all_of(edges.begin(), edges.end(), [](int64_t edge) { return edge >= 0; });
}

// The normal form of a slice's bounds: limits are tight, and a dimension of one element has stride 1.
Slice bounds_of(Dims starts, Dims strides, const Dims& sizes) {
  Dims limits(starts.size());
  for (size_t dim = 0; dim < starts.size(); ++dim) {
    if (sizes[dim] == 1) strides[dim] = 1;
    limits[dim] = starts[dim] + (sizes[dim] - 1) * strides[dim] + 1;
  }
  return {std::move(starts), std::move(limits), std::move(strides)};
}

Value sliced(Builder& builder, Value operand, const Slice& bounds) {
  return builder.slice(operand, bounds.starts, bounds.limits, bounds.strides);
}

Slice along(const Slice& bounds, const Dims& dims) {
  return {pick(bounds.starts, dims), pick(bounds.limits, dims), pick(bounds.strides, dims)};
}

// Each of these two moves the bounds to the array that it returns. It gives null if there is none.
Value under_slice(const Instruction& inner, Slice& bounds, const Dims& sizes) {
  const Slice& first = inner.get<Slice>();
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    bounds.starts[dim] = first.starts[dim] + bounds.starts[dim] * first.strides[dim];
    if (sizes[dim] > 1) bounds.strides[dim] *= first.strides[dim];
    bounds.limits[dim] = bounds.starts[dim] + (sizes[dim] - 1) * bounds.strides[dim] + 1;
  }
  return inner.operands[0];
}

Value under_concatenate(const Instruction& concatenate, Slice& bounds) {
  const int64_t dim = concatenate.position();
  int64_t offset = 0;
  for (Value part : concatenate.operands) {
    const int64_t end = offset + part->shape.dims[dim];
    if (bounds.starts[dim] < end) {
      if (bounds.limits[dim] > end) break;
      bounds.starts[dim] -= offset;
      bounds.limits[dim] -= offset;
      return part;
    }
    offset = end;
  }
  return nullptr;
}

// Follows a slice down a chain, which is far quicker than to rewrite it at each link.
Value slice_of_source(Builder& builder, Value operand, Slice bounds, const Dims& sizes) {
  Value source = operand;
  for (int link = 0; source->shape.dims != sizes; ++link) {
    if (link == kMaxFollowedLinks) return nullptr;
    Value under = nullptr;
    if (source->is(Opcode::kSlice)) under = under_slice(*source, bounds, sizes);
    if (source->is(Opcode::kConcatenate)) under = under_concatenate(*source, bounds);
    if (under == nullptr) break;
    source = under;
  }
  return source == operand ? nullptr : sliced(builder, source, bounds);
}

// For a reshape that only adds or removes dimensions of extent 1.
Value slice_of_reshape(Builder& builder, const Instruction& reshape, const Slice& bounds, const Dims& sizes) {
  Value source = reshape.operands[0];
  const Dims from = wide_dims(source->shape);
  const Dims to = wide_dims(reshape.shape);
  if (pick(source->shape.dims, from) != pick(reshape.shape.dims, to)) return nullptr;
  const int64_t rank = source->shape.rank();
  Slice moved{Dims(rank, 0), Dims(rank, 1), Dims(rank, 1)};
  for (size_t i = 0; i < from.size(); ++i) {
    moved.starts[from[i]] = bounds.starts[to[i]];
    moved.limits[from[i]] = bounds.limits[to[i]];
    moved.strides[from[i]] = bounds.strides[to[i]];
  }
  return builder.reshape(sliced(builder, source, moved), sizes);
}

Value slice_of_iota(Builder& builder, const Slice& bounds, const Shape& shape) {
  if (!is_integer(shape.type)) return nullptr;
  Value steps =
      builder.binary(Opcode::kMultiply, builder.iota(shape, 0), full_of_integer(builder, shape, bounds.strides[0]));
  return builder.binary(Opcode::kAdd, steps, full_of_integer(builder, shape, bounds.starts[0]));
}

// If the slice is a run of whole operands. Slicing several could multiply the work at each level of nested
// concatenations.
Value slice_of_concatenate(Builder& builder, const Instruction& concatenate, const Slice& bounds, const Dims& sizes) {
  const int64_t dim = concatenate.position();
  const int64_t start = bounds.starts[dim];
  const int64_t limit = bounds.limits[dim];
  Values whole;
  int64_t whole_extent = 0;
  int64_t offset = 0;
  for (Value part : concatenate.operands) {
    const int64_t end = offset + part->shape.dims[dim];
    if (start <= offset && end <= limit) {
      whole.push_back(part);
      whole_extent += end - offset;
    }
    offset = end;
  }
  Dims run = concatenate.shape.dims;
  run[dim] = whole_extent;
  return bounds.strides[dim] == 1 && run == sizes ? builder.concatenate(std::move(whole), dim) : nullptr;
}

Value slice_of_pad(Builder& builder, const Instruction& pad, const Slice& bounds, const Dims& sizes) {
  const Padding& padding = pad.get<Padding>();
  if (!all_equal_to(padding.interior, 0) || !all_equal_to(bounds.strides, 1)) return nullptr;
  Value source = pad.operands[0];
  Slice inside = bounds;
  Padding rest = padding;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    const int64_t start = bounds.starts[dim] - padding.low[dim];
    const int64_t limit = bounds.limits[dim] - padding.low[dim];
    inside.starts[dim] = std::max<int64_t>(start, 0);
    inside.limits[dim] = std::min(limit, source->shape.dims[dim]);
    if (inside.starts[dim] >= inside.limits[dim]) return builder.broadcast(pad.operands[1], sizes);
    rest.low[dim] = inside.starts[dim] - start;
    rest.high[dim] = limit - inside.limits[dim];
  }
  return builder.pad(sliced(builder, source, inside), pad.operands[1], std::move(rest));
}

Value simplify_slice(Builder& builder, const Instruction& slice) {
  Value operand = slice.operands[0];
  const Dims& sizes = slice.shape.dims;
  if (sizes == operand->shape.dims) return operand;
  const Slice bounds = bounds_of(slice.get<Slice>().starts, slice.get<Slice>().strides, sizes);
  if (bounds != slice.get<Slice>()) return sliced(builder, operand, bounds);
  if (Value nearer = slice_of_source(builder, operand, bounds, sizes)) return nearer;
  switch (operand->opcode) {
    case Opcode::kBroadcast:
      return builder.broadcast(sliced(builder, operand->operands[0], along(bounds, operand->dimensions())), sizes,
                               operand->dimensions());
    case Opcode::kReshape:
      return slice_of_reshape(builder, *operand, bounds, sizes);
    case Opcode::kIota:
      return slice_of_iota(builder, bounds, slice.shape);
    case Opcode::kConcatenate:
      return slice_of_concatenate(builder, *operand, bounds, sizes);
    case Opcode::kPad:
      return slice_of_pad(builder, *operand, bounds, sizes);
    default:
      return nullptr;
  }
}

Value simplify_pad(Builder& builder, const Instruction& pad) {
  Value operand = pad.operands[0];
  Value filler = pad.operands[1];
  Padding padding = pad.get<Padding>();
  for (int64_t dim = 0; dim < pad.shape.rank(); ++dim) {
    if (operand->shape.dims[dim] == 1) padding.interior[dim] = 0;
  }
  if (padding != pad.get<Padding>()) return builder.pad(operand, filler, std::move(padding));
  if (operand->is(Opcode::kBroadcast) && operand->operands[0] == filler) {
    return builder.broadcast(filler, pad.shape.dims);
  }
  if (!all_equal_to(padding.interior, 0)) return nullptr;
  if (!none_negative(padding)) {
    const Slice everything{Dims(pad.shape.rank(), 0), pad.shape.dims, Dims(pad.shape.rank(), 1)};
    return slice_of_pad(builder, pad, everything, pad.shape.dims);
  }
  if (operand->shape == pad.shape) return operand;
  if (!operand->is(Opcode::kPad) || operand->operands[1] != filler) return nullptr;
  Padding merged = operand->get<Padding>();
  if (!none_negative(merged)) return nullptr;
  for (int64_t dim = 0; dim < pad.shape.rank(); ++dim) {
    merged.low[dim] += padding.low[dim];
    merged.high[dim] += padding.high[dim];
  }
  return builder.pad(operand->operands[0], filler, std::move(merged));
}

// One value for two that are next to each other along `dim`, or null.
Value merge_neighbours(Builder& builder, Value first, Value second, int64_t dim) {
  if (first->opcode != second->opcode) return nullptr;
  if (first->is(Opcode::kBroadcast) && first->operands == second->operands &&
      first->dimensions() == second->dimensions() && !contains(first->dimensions(), dim)) {
    Dims dims = first->shape.dims;
    dims[dim] += second->shape.dims[dim];
    return builder.broadcast(first->operands[0], std::move(dims), first->dimensions());
  }
  if (!first->is(Opcode::kSlice) || first->operands != second->operands) return nullptr;
  Slice bounds = second->get<Slice>();
  const Slice& before = first->get<Slice>();
  if (bounds.strides[dim] != 1 || bounds.starts[dim] != before.limits[dim]) return nullptr;
  bounds.starts[dim] = before.starts[dim];
  Slice shortened = bounds;
  shortened.limits[dim] = before.limits[dim];
  return shortened == before ? sliced(builder, first->operands[0], bounds) : nullptr;
}

Value simplify_concatenate(Builder& builder, const Instruction& concatenate) {
  const int64_t dim = concatenate.position();
  const Values& operands = concatenate.operands;
  if (operands.size() == 1) return operands[0];
  Values parts;
  for (Value operand : operands) {
    const bool nested = operand->is(Opcode::kConcatenate) && operand->position() == dim;
    if (nested && std::ssize(operands) + std::ssize(parts) + std::ssize(operand->operands) <= kMaxFlattenedOperands) {
      parts = joined(std::move(parts), operand->operands);
    } else if (Value merged = parts.empty() ? nullptr : merge_neighbours(builder, parts.back(), operand, dim)) {
      parts.back() = merged;
    } else {
      parts.push_back(operand);
    }
  }
  return parts != operands ? builder.concatenate(std::move(parts), dim) : nullptr;
}

}  // namespace

Value simplify_slicing(Builder& builder, const Instruction& instruction) {
  if (instruction.is(Opcode::kSlice)) return simplify_slice(builder, instruction);
  if (instruction.is(Opcode::kPad)) return simplify_pad(builder, instruction);
  return simplify_concatenate(builder, instruction);
}

}  // namespace stretto
