#include "spmd/arrays.h"

#include "spmd/route.h"

namespace stretto::spmd {
namespace {

// An array that is wanted in ever new placements is not searched through all of them.
constexpr size_t kMostCopies = 8;

Placement before_broadcast(const Instruction& broadcast, const Placement& placement) {
  return {pick(placement.dims, broadcast.dimensions()), placement.unreduced};
}

}  // namespace

bool Arrays::is_everywhere(const Instruction& array) {
  if (array.is(Opcode::kBroadcast)) return array.operands[0]->shape.rank() == 0;
  return array.is(Opcode::kIota) || array.is(Opcode::kConstant);
}

std::pair<const Shard*, double> Arrays::nearest(const Instruction& array, const Placement& placement) const {
  const std::vector<Shard>& copies = copies_[array.id];
  for (const Shard& copy : copies) {
    if (copy.placement == placement) return {&copy, 0};
  }
  std::pair<const Shard*, double> best = {nullptr, 0};
  for (const Shard& copy : copies) {
    // Zeros that stand for another device's part are not to be added up again.
    if (&copy != &copies.front() && !without(copy.placement.unreduced, placement.unreduced).empty()) continue;
    const double elements = plan_route(copy.extents, copy.placement, placement).elements_received;
    if (best.first == nullptr || elements < best.second) best = {&copy, elements};
  }
  return best;
}

double Arrays::cost(const Instruction& array, const Placement& placement) const {
  if (array.is(Opcode::kBroadcast)) return cost(*array.operands[0], before_broadcast(array, placement));
  return array.is(Opcode::kIota) || is_invariant(array) ? 0 : nearest(array, placement).second;
}

Shard Arrays::get(Target& target, const Instruction& array, const Placement& placement, const Instruction& reader) {
  std::vector<Shard>& copies = copies_[array.id];
  for (const Shard& copy : copies) {
    if (copy.placement == placement) return copy;
  }
  Shard shard;
  if (is_made_on_demand(array)) {
    shard = make(target, array, placement, reader);
  } else if (is_invariant(array)) {
    shard = invariants_->get(array.position(), placement);
  } else {
    shard = ShardBuilder(target, &reader).reshard(*nearest(array, placement).first, placement);
  }
  if (copies.size() < kMostCopies) copies.push_back(shard);
  return shard;
}

Shard Arrays::make(Target& target, const Instruction& array, const Placement& placement, const Instruction& reader) {
  ShardBuilder builder(target, &array);
  const Shape shape{array.shape.type, placement.shard_dims(array.shape.dims)};
  if (array.is(Opcode::kBroadcast)) {
    Value operand = get(target, *array.operands[0], before_broadcast(array, placement), reader).value;
    return {builder.broadcast(operand, shape.dims, array.dimensions()), array.shape.dims, placement};
  }
  const int64_t dim = array.position();
  const Axes& axes = placement.dims[dim];
  Value counts = axes.empty() ? builder.iota(shape, dim)
                              : builder.convert(builder.positions(shape.dims, dim, axes, shape.dims[dim]), shape.type);
  return {builder.only_on_first(counts, placement.unreduced), array.shape.dims, placement};
}

}  // namespace stretto::spmd
