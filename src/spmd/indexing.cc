// Operations whose addresses depend on values. A device reads or writes what falls in its own shard; what it reads
// then reaches the others by a reduction in which they all give blanks.
#include "numerics/identity.h"
#include "numerics/sum_order.h"
#include "spmd/halo.h"
#include "spmd/operations.h"

namespace stretto::spmd {
namespace {

using enum Opcode;

// Indices in a signed type that can hold their distance from any position in `extents`. One that is too large for that
// stays out of range.
Value signed_indices(ShardBuilder& builder, Value indices, const Dims& extents) {
  const ElementType type = indices->shape.type;
  if (type == ElementType::kU64) indices = builder.binary(kMinimum, indices, builder.like(indices, int64_t{1} << 62));
  const bool is_wide = bit_width(type) == 64 || type == ElementType::kU32;
  return builder.convert(indices, is_wide ? ElementType::kS64 : ShardBuilder::index_type(std::ranges::max(extents)));
}

// From positions along a dimension of `array` to positions in this device's shard.
Value within_shard(ShardBuilder& builder, Value places, const Shard& array, int64_t dim) {
  Value offset = builder.offset(array.placement.dims[dim], array.value->shape.dims[dim], places->shape.type);
  return builder.binary(kSubtract, places, builder.broadcast(offset, places->shape.dims));
}

// Where a window of `size` that is asked for at `start` begins, as seen from this device's shard.
Value window_start(ShardBuilder& builder, Value start, const Shard& array, int64_t dim, int64_t size) {
  Value legal = builder.clamped(signed_indices(builder, start, array.extents), 0, array.extents[dim] - size);
  return within_shard(builder, legal, array, dim);
}

// The cut dimensions of the first operand from which each index picks one element.
Dims picked_dims(const Site& site) {
  Dims picked;
  for (int64_t dim : site.op.get<Indexing>().indexed_dims) {
    if (!site.is_cut(0, dim)) continue;
    const Factor& factor = site.factors.list[site.factors.at({0, static_cast<int>(dim)})[0]];
    const int windows = site.op.is(kGather) ? 2 : site.factors.operand_count - 1;
    if (std::ranges::none_of(factor.places, [&](Factor::Place place) { return place.array == windows; })) {
      picked.push_back(dim);
    }
  }
  return picked;
}

// Puts the components for `dims` of each index vector through `change`.
Value change_components(const Site& site, Value indices, const Dims& dims,
                        const std::function<Value(Value, int64_t)>& change) {
  if (dims.empty()) return indices;
  indices = signed_indices(site.builder, indices, site.operands[0].extents);
  const int64_t last = indices->shape.rank() - 1;
  Values components;
  for (int64_t dim : site.op.get<Indexing>().indexed_dims) {
    Value component = site.builder.slice_along(indices, last, std::ssize(components), std::ssize(components) + 1);
    components.push_back(contains(dims, dim) ? change(component, dim) : component);
  }
  return site.builder.concatenate(std::move(components), last);
}

}  // namespace

Shards share_out(const Site& site, const Carrier& carrier, Value own) {
  Shard parts = site.results({own})[0];
  // The axes that are unreduced from the start are none of this reduction's business.
  const Axes carried = without(parts.placement.unreduced, site.summed_axes());
  Placement wanted = site.wanted.without(carried);
  wanted.unreduced.clear();
  parts.placement.unreduced = site.summed_axes();
  Shard whole = site.builder.combine(parts, wanted, carrier.combiner);
  whole.value = carrier.unload(site.builder, whole.value);
  whole.placement.unreduced = carried;
  return {whole};
}

Shards partition_dynamic_slice(const Site& site) {
  ShardBuilder& builder = site.builder;
  const Shard& array = site.operands[0];
  const Dims out = site.shard_dims();
  Values starts;
  Dims sizes = out, straddled;
  for (size_t dim = 0; dim < out.size(); ++dim) {
    starts.push_back(site.operands[dim + 1].value);
    if (!site.is_cut(0, dim) || !site.axes(dim).empty()) continue;
    straddled.push_back(dim);
    sizes[dim] = array.value->shape.dims[dim];
  }
  Value own = builder.dynamic_slice(array.value, starts, sizes);
  if (straddled.empty()) return site.results({own});
  const Carrier carrier(site.op.shape.type);
  own = carrier.load(builder, own);
  for (int64_t dim : straddled) {
    Value start = window_start(builder, starts[dim], array, dim, out[dim]);
    own = window_of(builder, own, dim, start, out[dim], builder.constant(carrier.blank));
  }
  return share_out(site, carrier, own);
}

// Each device rewrites a window of its shard, in place, with the old elements wherever the update does not reach.
Shards partition_dynamic_update_slice(const Site& site) {
  ShardBuilder& builder = site.builder;
  const Shard& array = site.operands[0];
  Value update = site.operands[1].value;
  Values starts;
  std::vector<std::pair<int64_t, Value>> shifts;  // by how much the window lies past the update
  for (int64_t dim = 0; dim < update->shape.rank(); ++dim) {
    starts.push_back(site.operands[dim + 2].value);
    if (!site.is_cut(0, dim) || site.is_cut(1, dim)) continue;
    const int64_t shard = array.value->shape.dims[dim];
    const int64_t size = std::min(update->shape.dims[dim], shard);
    Value start = window_start(builder, starts[dim], array, dim, update->shape.dims[dim]);
    starts[dim] = builder.clamped(start, 0, shard - size);
    shifts.emplace_back(dim, builder.binary(kSubtract, starts[dim], start));
    update = window_of(builder, update, dim, shifts.back().second, size, nullptr);
  }
  const Dims dims = update->shape.dims;
  for (const auto& [dim, shift] : shifts) {
    Value places = builder.make(kAdd, {builder.iota({shift->shape.type, dims}, dim), builder.broadcast(shift, dims)});
    Value is_updated = builder.is_within(places, 0, site.operands[1].extents[dim]);
    update = builder.select(is_updated, update, builder.dynamic_slice(array.value, starts, dims));
  }
  return site.results({builder.dynamic_update_slice(array.value, update, starts)});
}

Shards partition_gather(const Site& site) {
  ShardBuilder& builder = site.builder;
  const Shard& array = site.operands[0];
  auto indexing = site.op.get<Indexing>();
  for (size_t dim = 0; dim < array.extents.size(); ++dim) {
    indexing.slice_sizes[dim] = std::min(indexing.slice_sizes[dim], array.value->shape.dims[dim]);
  }
  Value is_own = nullptr;
  Value indices = change_components(site, site.operands[1].value, picked_dims(site), [&](Value index, int64_t dim) {
    Value local = within_shard(builder, builder.clamped(index, 0, array.extents[dim] - 1), array, dim);
    Value is_here = builder.is_within(local, 0, array.value->shape.dims[dim]);
    is_own = is_own == nullptr ? is_here : builder.binary(kAnd, is_own, is_here);
    return local;
  });
  Shards gathered = site.repeat({array.value, indices}, indexing);
  if (is_own == nullptr) return gathered;
  const Dims out = site.shard_dims();
  const Dims batch_dims = other_dims(std::ssize(out), indexing.window_dims);
  is_own = builder.broadcast(builder.reshape(is_own, pick(out, batch_dims)), out, batch_dims);
  const Carrier carrier(site.op.shape.type);
  Value carried = carrier.load(builder, gathered[0].value);
  return share_out(site, carrier, builder.keep_where(is_own, carried, builder.constant(carrier.blank)));
}

Shards partition_scatter(const Site& site) {
  ShardBuilder& builder = site.builder;
  const int count = site.op.shape.result_count();
  Values operands = site.operand_values();
  // An index into another shard is out of range, and so is dropped.
  operands[count] = change_components(site, operands[count], picked_dims(site), [&](Value index, int64_t dim) {
    return within_shard(builder, index, site.operands[0], dim);
  });
  if (site.summed_axes().empty()) return site.repeat(std::move(operands), site.op.attributes);

  const Opcode combiner = *tree_combiner(site.op.body());
  const Shard& updates = site.operands[2];
  const Dims batch_dims = other_dims(std::ssize(updates.extents), site.op.get<Indexing>().window_dims);
  Value identity = builder.constant(identity_of(combiner, site.op.shape.type));
  operands[0] = builder.broadcast(identity, operands[0]->shape.dims);
  operands[2] = builder.masked(updates, batch_dims, identity);
  Shard total = builder.combine(site.repeat(std::move(operands), site.op.attributes)[0], site.wanted, combiner);
  // Floats come this way only if the array is all zeros.
  if (!rounds(combiner, site.op.shape.type)) {
    total.value = builder.binary(combiner, builder.reshard(site.operands[0], total.placement).value, total.value);
  }
  return {total};
}

}  // namespace stretto::spmd
