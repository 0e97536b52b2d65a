// Operations that move elements along cut dimensions by amounts that are known.
#include <utility>

#include "spmd/halo.h"
#include "spmd/operations.h"

namespace stretto::spmd {

Shards partition_slice(const Site& site) {
  auto [starts, limits, strides] = site.op.get<Slice>();
  const Dims out = site.shard_dims();
  ShardBuilder& builder = site.builder;
  const Shard& array = site.operands[0];
  Value value = array.value;
  int64_t owner = 0;  // along the axes of dimensions of which one element is taken
  // What is not cut goes first, so that less is sent.
  Slice uncut{Dims(out.size(), 0), value->shape.dims, Dims(out.size(), 1)};
  for (size_t dim = 0; dim < out.size(); ++dim) {
    if (!site.axes(dim).empty()) continue;
    if (site.is_cut(0, dim)) {
      const int64_t shard = value->shape.dims[dim];
      owner = owner * ways(array.placement.dims[dim]) + starts[dim] / shard;
      starts[dim] %= shard;
      limits[dim] = starts[dim] + 1;
    }
    uncut.starts[dim] = starts[dim];
    uncut.limits[dim] = limits[dim];
    uncut.strides[dim] = std::exchange(strides[dim], 1);
  }
  value = builder.slice(value, uncut.starts, uncut.limits, uncut.strides);
  for (int dim = 0; dim < std::ssize(out); ++dim) {
    if (!site.shifts(dim)) continue;
    const Ranges ranges{
        dim,         site.axes(dim), starts[dim], out[dim] * strides[dim], (out[dim] - 1) * strides[dim] + 1,
        starts[dim], limits[dim]};
    value = fetch(builder, value, site.is_cut(0, dim), ranges);
  }
  value = builder.slice(value, Dims(out.size(), 0), value->shape.dims, strides);
  if (site.summed_axes().empty()) return site.results({value});
  const Carrier carrier(value->shape.type);
  Value is_owner = builder.is_at(site.summed_axes(), owner, out);
  return share_out(site, carrier,
                   builder.keep_where(is_owner, carrier.load(builder, value), builder.constant(carrier.blank)));
}

Shards partition_pad(const Site& site) {
  auto [low, high, interior] = site.op.get<Padding>();
  const Dims out = site.shard_dims();
  Value value = site.operands[0].value;
  Value filler = site.operands[1].value;
  for (int dim = 0; dim < std::ssize(out); ++dim) {
    if (!site.shifts(dim)) continue;
    const int64_t holes = interior[dim];
    const int64_t end = site.operands[0].extents[dim] * (holes + 1) - holes;
    value = site.builder.pad_along(value, dim, 0, holes, filler, holes);
    value = fetch(site.builder, value, site.is_cut(0, dim),
                  {dim, site.axes(dim), -low[dim], out[dim], out[dim], 0, end, filler});
    low[dim] = high[dim] = interior[dim] = 0;
  }
  return site.results({site.builder.pad(value, filler, {low, high, interior})});
}

Shards partition_reverse(const Site& site) {
  const Dims out = site.shard_dims();
  Value value = site.operands[0].value;
  for (int64_t dim : site.op.dimensions()) {
    if (!site.shifts(dim)) continue;
    const int64_t extent = site.op.shape.dims[dim];
    value = fetch(site.builder, value, site.is_cut(0, dim),
                  {dim, site.axes(dim), extent - out[dim], -out[dim], out[dim], 0, extent});
  }
  return site.repeat({value}, site.op.attributes);
}

Shards partition_concatenate(const Site& site) {
  ShardBuilder& builder = site.builder;
  const int64_t dim = site.op.position();
  if (!site.shifts(dim)) return site.repeat(site.operand_values(), site.op.attributes);
  const int64_t size = site.shard_dims()[dim];
  if (std::ranges::all_of(count_to(std::ssize(site.operands)), [&](int64_t i) { return !site.is_cut(i, dim); })) {
    Value whole = builder.concatenate(site.operand_values(), dim);
    return site.results({fetch(builder, whole, false, {dim, site.axes(dim), 0, size, size})});
  }
  Value result = nullptr;
  int64_t start = 0;
  for (int i = 0; i < std::ssize(site.operands); ++i) {
    const int64_t extent = site.operands[i].extents[dim];
    if (extent == 0) continue;
    const Ranges ranges{dim, site.axes(dim), -start, size, size, 0, extent};
    Value piece = fetch(builder, site.operands[i].value, site.is_cut(i, dim), ranges);
    result = result == nullptr ? piece : builder.select(is_fetched(builder, piece->shape.dims, ranges), piece, result);
    start += extent;
  }
  return site.results({result});
}

}  // namespace stretto::spmd
