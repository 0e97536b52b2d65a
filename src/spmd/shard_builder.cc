#include "spmd/shard_builder.h"

#include "ir/elements.h"
#include "numerics/identity.h"
#include "passes/patterns.h"

namespace stretto::spmd {
namespace {

using enum Opcode;

Literal table_of(const Dims& numbers) {
  const int64_t greatest = std::max(std::ranges::max(numbers), -std::ranges::min(numbers));
  Literal table(Shape{ShardBuilder::index_type(greatest), {std::ssize(numbers)}});
  for (size_t i = 0; i < numbers.size(); ++i) set_element_bits(table, i, numbers[i]);
  return table;
}

}  // namespace

Literal neutral_of(Opcode combiner, ElementType type) {
  Literal neutral = identity_of(combiner, type);
  if (combiner != kAdd || !is_inexact(type)) return neutral;
  for (int64_t part = 0; part < part_count(neutral.shape()); ++part) set_element_value(neutral, part, -0.0);
  return neutral;
}

Value ShardBuilder::like(Value model, int64_t number) { return full_of_integer(*this, model->shape, number); }

Value ShardBuilder::clamped(Value value, int64_t low, int64_t high) {
  return make(kClamp, {like(value, low), value, like(value, high)});
}

Value ShardBuilder::is_within(Value value, int64_t begin, int64_t end) {
  return make(kAnd,
              {compare(Direction::kGe, value, like(value, begin)), compare(Direction::kLt, value, like(value, end))});
}

Value ShardBuilder::keep_where(Value condition, Value value, Value filler) {
  return select(condition, value, broadcast(filler, value->shape.dims));
}

Value ShardBuilder::pad_along(Value value, int64_t dim, int64_t low, int64_t high, Value filler, int64_t interior) {
  if (low <= 0 && high <= 0 && interior == 0) return slice_along(value, dim, -low, value->shape.dims[dim] + high);
  const Dims none(value->shape.rank(), 0);
  Padding padding{none, none, none};
  padding.low[dim] = low;
  padding.high[dim] = high;
  padding.interior[dim] = interior;
  return pad(value, filler != nullptr ? filler : zeros({value->shape.type}), std::move(padding));
}

Value ShardBuilder::dynamic_slice_along(Value value, int64_t dim, Value start, int64_t size) {
  if (size == value->shape.dims[dim]) return value;
  Values starts(value->shape.rank(), like(start, 0));
  Dims sizes = value->shape.dims;
  starts[dim] = start;
  sizes[dim] = size;
  return dynamic_slice(value, starts, std::move(sizes));
}

Value ShardBuilder::dynamic_update_along(Value value, Value update, int64_t dim, Value start) {
  Values starts(value->shape.rank(), like(start, 0));
  starts[dim] = start;
  return dynamic_update_slice(value, update, starts);
}

Value ShardBuilder::position() {
  if (target_.position != nullptr) return target_.position;
  Value device = convert(partition_id(*this), ElementType::kS32);
  const Dims& order = *devices().order();
  if (order.empty()) return target_.position = device;
  return target_.position = reshape(dynamic_slice(constant(table_of(inverse_permutation(order))), {device}, {1}), {});
}

Value ShardBuilder::offset(const Axes& axes, int64_t step, ElementType type) {
  Value index = nullptr;
  for (size_t i = 0; i < axes.size();) {
    Axis run = axes[i];
    for (++i; i < axes.size() && axes[i].stride * axes[i].size == run.stride; ++i) {
      run = {run.size * axes[i].size, axes[i].stride};
    }
    Value digit = position();
    if (run.stride > 1) digit = binary(kDivide, digit, like(digit, run.stride));
    if (run.stride * run.size < devices().count()) digit = binary(kRemainder, digit, like(digit, run.size));
    index = index == nullptr ? digit : binary(kAdd, binary(kMultiply, index, like(index, run.size)), digit);
  }
  if (index == nullptr) return zeros({type});
  index = convert(index, type);
  return step == 1 ? index : binary(kMultiply, index, like(index, step));
}

Value ShardBuilder::is_at(const Axes& axes, int64_t index, const Dims& dims) {
  Value own = offset(axes, 1);
  return broadcast(compare(Direction::kEq, own, like(own, index)), dims);
}

Value ShardBuilder::look_up(const Axes& axes, const Dims& table) {
  Value index = offset(axes, 1);
  return reshape(dynamic_slice(constant(table_of(table)), {index}, {1}), {});
}

Value ShardBuilder::positions(const Dims& dims, int64_t dim, const Axes& axes, int64_t step) {
  const ElementType type = index_type(std::abs(step) * ways(axes) + dims[dim]);
  return make(kAdd, {iota({type, dims}, dim), broadcast(offset(axes, step, type), dims)});
}

Value ShardBuilder::masked(const Shard& shard, const Dims& dims, Value filler) {
  Value value = shard.value;
  for (int64_t dim : dims) {
    const Axes& axes = shard.placement.dims[dim];
    if (shard.extents[dim] % ways(axes) == 0) continue;
    Value places = positions(value->shape.dims, dim, axes, value->shape.dims[dim]);
    value = keep_where(compare(Direction::kLt, places, like(places, shard.extents[dim])), value, filler);
  }
  return value;
}

Value ShardBuilder::only_on_first(Value value, const Axes& axes) {
  if (axes.empty()) return value;
  return keep_where(is_at(axes, 0, value->shape.dims), value, zeros({value->shape.type}));
}

Value ShardBuilder::all_gather(Value value, const Axes& axes, int64_t dim) {
  return stretto::all_gather(*this, value, devices().groups(axes), dim);
}

Value ShardBuilder::all_reduce(Value value, const Axes& axes, Opcode combiner) {
  return stretto::all_reduce(*this, value, devices().groups(axes), combiner);
}

Value ShardBuilder::permute(Value value, DeviceGroups pairs) {
  return pairs->empty() ? zeros(value->shape) : collective_permute(*this, value, std::move(pairs));
}

}  // namespace stretto::spmd
