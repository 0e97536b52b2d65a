// The part of `ShardBuilder` that carries out a route.
#include "spmd/route.h"
#include "spmd/shard_builder.h"

namespace stretto::spmd {

Shard ShardBuilder::combine(const Shard& parts, const Placement& wanted, Opcode combiner) {
  Placement goal = wanted;
  if (combiner != Opcode::kAdd) goal.unreduced.clear();
  return follow(parts, plan_reduction(parts.extents, parts.placement, goal).moves, combiner);
}

Shard ShardBuilder::reshard(const Shard& shard, const Placement& wanted) {
  if (shard.placement == wanted) return shard;
  if (product(shard.extents) == 0) {
    return {zeros({shard.value->shape.type, wanted.shard_dims(shard.extents)}), shard.extents, wanted};
  }
  const Route route = plan_route(shard.extents, shard.placement, wanted);
  return {follow(shard, route.moves, Opcode::kAdd).value, shard.extents, wanted};
}

Shard ShardBuilder::follow(Shard shard, const std::vector<Move>& moves, Opcode combiner) {
  for (const Move& move : moves) {
    shard.value = carry_out(move, shard, combiner);
    shard.placement = move.after;
  }
  return shard;
}

Value ShardBuilder::carry_out(const Move& move, const Shard& shard, Opcode combiner) {
  Value value = shard.value;
  const auto start = [&](int64_t size) { return offset(move.axes, size, index_type(size * ways(move.axes))); };
  switch (move.kind) {
    case Move::Kind::kResize:
      return pad_along(value, move.dim, 0, move.shard[move.dim] - value->shape.dims[move.dim]);
    case Move::Kind::kSlice:
      return dynamic_slice_along(value, move.dim, start(move.shard[move.dim]), move.shard[move.dim]);
    case Move::Kind::kReduceScatter:
      return reduce_scatter(move, shard, combiner);
    case Move::Kind::kAllReduce:
      return all_reduce(value, move.axes, combiner);
    case Move::Kind::kAllToAll:
      return all_to_all(move, value);
    case Move::Kind::kPermute:
      return permute(value, devices().rearrangement(shard.placement.split_axes(), move.after.split_axes(),
                                                    joined(target_.manual, move.after.unreduced)));
    case Move::Kind::kAllGather:
      return all_gather(value, move.axes, move.dim);
    case Move::Kind::kSpread: {
      Value whole = zeros({value->shape.type, move.shard});
      return dynamic_update_along(whole, value, move.dim, start(value->shape.dims[move.dim]));
    }
    case Move::Kind::kZero:
      break;
  }
  return only_on_first(value, move.axes);
}

// After the exchange, the parts along `dim` are from different devices, and belong side by side along `source_dim`.
Value ShardBuilder::all_to_all(const Move& move, Value value) {
  Value received = make(Opcode::kAllToAll, {value}, Collective{devices().groups(move.axes), {move.dim}});
  Dims split = value->shape.dims;
  split[move.dim] = move.shard[move.dim];
  split.insert(split.begin() + move.dim, ways(move.axes));
  Dims order = other_dims(std::ssize(split), {move.dim});
  order.insert(order.begin() + move.source_dim, move.dim);
  return reshape(transpose(reshape(received, split), order), move.shard);
}

Value ShardBuilder::reduce_scatter(const Move& move, const Shard& shard, Opcode combiner) {
  Collective collective{devices().groups(move.axes), {0}, combiner};
  Dims split, leading(move.axes.size());
  for (size_t dim = 0; dim < move.shard.size(); ++dim) {
    const Axes added = without(move.after.dims[dim], shard.placement.dims[dim]);
    if (added == move.axes) {
      collective.dims[0] = static_cast<int64_t>(dim);
      return make(Opcode::kReduceScatter, {shard.value}, collective);
    }
    for (const Axis& axis : added) {
      leading[position_of(move.axes, axis)] = std::ssize(split);
      split.push_back(axis.size);
    }
    split.push_back(move.shard[dim]);
  }
  // The group's order is the sum's, so it is the parts that are put in that order.
  Value parts = transpose(reshape(shard.value, split), joined(leading, other_dims(std::ssize(split), leading)));
  parts = reshape(parts, joined({ways(move.axes)}, move.shard));
  return reshape(make(Opcode::kReduceScatter, {parts}, collective), move.shard);
}

}  // namespace stretto::spmd
