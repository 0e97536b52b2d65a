#include "spmd/operations.h"

#include "ir/verifier.h"

namespace stretto::spmd {

Values Site::operand_values() const {
  Values values;
  for (const Shard& operand : operands) values.push_back(operand.value);
  return values;
}

bool Site::shifts(int dim) const {
  const Dims& list = factors.at({0, dim});
  return list.size() == 1 && factors.list[list[0]].shifts && !cut.by_factor[list[0]].empty();
}

Axes Site::summed_axes() const {
  Axes carried;
  for (const Placement& operand : cut.operands) carried = joined(carried, operand.unreduced);
  return without(cut.results[0].unreduced, carried);
}

Shards Site::results(const Values& values) const {
  Shards shards;
  for (size_t i = 0; i < values.size(); ++i) shards.push_back({values[i], op.shape.result(i).dims, cut.results[i]});
  return shards;
}

Shards Site::repeat(Values values, Attributes attributes) const {
  Instruction local = op.with_operands(std::move(values));
  local.attributes = std::move(attributes);
  for (int i = 0; i < op.shape.result_count(); ++i) {
    Shape& shape = op.shape.is_tuple() ? local.shape.parts[i] : local.shape;
    shape.dims = cut.results[i].shard_dims(shape.dims);
  }
  verify_shape(local);
  return results(builder.results(builder.computation().add(std::move(local))));
}

Shards partition_operation(const Site& site, bool free_random_bits) {
  using enum Opcode;
  const bool is_whole = std::ranges::all_of(site.cut.by_factor, [](const Axes& axes) { return axes.empty(); });
  // clang-format off
  switch (is_whole ? kCopy : site.op.opcode) {
    case kConcatenate:        return partition_concatenate(site);
    case kConvolution:        return partition_convolution(site);
    case kCumulative:         return partition_cumulative(site);
    case kDot:                return partition_dot(site);
    case kDynamicSlice:       return partition_dynamic_slice(site);
    case kDynamicUpdateSlice: return partition_dynamic_update_slice(site);
    case kFft:                return partition_fft(site);
    case kGather:             return partition_gather(site);
    case kPad:                return partition_pad(site);
    case kReduce:             return partition_reduce(site);
    case kReduceWindow:       return partition_reduce_window(site);
    case kReverse:            return partition_reverse(site);
    case kRngBitGenerator:    return partition_random_bits(site, free_random_bits);
    case kScatter:            return partition_scatter(site);
    case kSelectAndScatter:   return partition_select_and_scatter(site);
    case kSlice:              return partition_slice(site);
    case kTopK:               return partition_top_k(site);
    default:                  return site.repeat(site.operand_values(), site.op.attributes);
  }
  // clang-format on
}

}  // namespace stretto::spmd
