// Windows along cut dimensions: each device fetches the halo that its windows reach into.
#include "numerics/identity.h"
#include "numerics/sum_order.h"
#include "passes/expand_rules.h"
#include "spmd/halo.h"
#include "spmd/operations.h"

namespace stretto::spmd {
namespace {

int64_t reach_of(const WindowDim& window) { return (window.size - 1) * window.window_dilation + 1; }

// Fetches what `places` windows cover, where those of the next device begin `step` further on in the dilated array.
// Changes `window` to fit what is returned.
Value fetch_windows(const Site& site, Value value, int operand, Ranges ranges, int64_t places, WindowDim& window) {
  const bool is_cut = site.is_cut(operand, ranges.dim);
  ranges.end = site.operands[operand].extents[ranges.dim];
  if (ranges.step % window.base_dilation != 0) {
    // The holes would fall differently on each device.
    const int64_t holes = window.base_dilation - 1;
    value = site.builder.pad_along(value, ranges.dim, 0, holes, ranges.filler, holes);
    ranges.end = ranges.end * window.base_dilation - holes;
    window.base_dilation = 1;
  }
  const int64_t dilation = window.base_dilation;
  const int64_t covered = (places - 1) * window.stride + reach_of(window);
  ranges.step /= dilation;
  ranges.first = -floor_div(window.low, dilation);
  ranges.length = std::max<int64_t>(floor_div(covered - 1 - window.low, dilation) - ranges.first + 1, 1);
  window.low += ranges.first * dilation;
  window.high = covered - window.low - ((ranges.length - 1) * dilation + 1);
  return fetch(site.builder, value, is_cut, ranges);
}

}  // namespace

Shards partition_convolution(const Site& site) {
  ShardBuilder& builder = site.builder;
  auto conv = site.op.get<Convolution>();
  Value zero = builder.zeros({site.operands[0].value->shape.type});
  const auto summed_features = [&](int operand, int64_t dim) {
    return builder.masked(site.operands[operand], {dim}, zero);
  };
  Value input = summed_features(0, conv.input_feature);
  Value kernel = summed_features(1, conv.kernel_input_feature);
  const Dims out = site.shard_dims();
  for (size_t i = 0; i < conv.window.size(); ++i) {
    if (!site.shifts(conv.input_spatial[i])) continue;
    WindowDim& window = conv.window[i];
    const int64_t places = out[conv.output_spatial[i]];
    Ranges ranges{.dim = conv.input_spatial[i],
                  .axes = site.axes(conv.output_spatial[i]),
                  .step = places * window.stride,
                  .filler = zero};
    if (site.is_cut(1, conv.kernel_spatial[i])) {
      window.size = kernel->shape.dims[conv.kernel_spatial[i]];
      ranges.axes = site.operands[1].placement.dims[conv.kernel_spatial[i]];
      ranges.step = window.size * window.window_dilation;
    }
    input = fetch_windows(site, input, 0, ranges, places, window);
  }
  // If there are groups, they are the first factor.
  for (int64_t* groups : {&conv.feature_groups, &conv.batch_groups}) {
    if (*groups > 1) *groups = ceil_div(*groups, ways(site.cut.by_factor[0]));
  }
  return contract(site, input, kernel, conv);
}

Shards partition_reduce_window(const Site& site) {
  const int count = site.op.shape.result_count();
  const std::optional<Opcode> combiner = tree_combiner(site.op.body());
  const Dims out = site.shard_dims();
  Values operands = site.operand_values();
  Window window;
  for (int i = 0; i < count; ++i) {
    window = site.op.get<Window>();
    Value filler = combiner ? site.builder.constant(identity_of(*combiner, site.op.shape.type)) : operands[count + i];
    for (int dim = 0; dim < std::ssize(out); ++dim) {
      if (!site.shifts(dim)) continue;
      const Ranges ranges{
          .dim = dim, .axes = site.axes(dim), .step = out[dim] * window.dims[dim].stride, .filler = filler};
      operands[i] = fetch_windows(site, operands[i], i, ranges, out[dim], window.dims[dim]);
    }
  }
  return site.repeat(std::move(operands), window);
}

// Each device takes every window that touches its shard, so a window at a border is worked out on both sides.
Shards partition_select_and_scatter(const Site& site) {
  ShardBuilder& builder = site.builder;
  auto window = site.op.get<Window>();
  Values operands = site.operand_values();
  const Dims out = site.shard_dims();
  Padding to_shard{Dims(out.size()), Dims(out.size())};
  std::vector<Ranges> padded;
  for (int dim = 0; dim < std::ssize(out); ++dim) {
    if (!site.shifts(dim)) continue;
    WindowDim& along = window.dims[dim];
    const int64_t first = -floor_div(reach_of(along) - 1 - along.low, along.stride);
    const int64_t count = std::max<int64_t>(floor_div(out[dim] - 1 + along.low, along.stride) - first + 1, 1);
    Value nothing = builder.constant(neutral_of(Opcode::kAdd, site.op.shape.type));
    const Ranges source{dim,    site.axes(dim), first, out[dim] / along.stride, count, 0, site.operands[1].extents[dim],
                        nothing};
    const Ranges covered{dim,
                         site.axes(dim),
                         first * along.stride - along.low,
                         out[dim],
                         (count - 1) * along.stride + reach_of(along),
                         0,
                         site.operands[0].extents[dim]};
    operands[0] = fetch(builder, operands[0], site.is_cut(0, dim), covered);
    operands[1] = fetch(builder, operands[1], site.is_cut(1, dim), source);
    if (along.low > 0 || along.high > 0) padded.push_back(covered);
    along.low = along.high = 0;
    to_shard.low[dim] = covered.first;
    to_shard.high[dim] = out[dim] - covered.first - covered.length;
  }
  Instruction local = site.op.with_operands(operands);
  local.shape = operands[0]->shape;
  local.attributes = window;
  Value is_present = nullptr;
  for (const Ranges& ranges : padded) {
    Value along = is_fetched(builder, local.shape.dims, ranges);
    is_present = is_present == nullptr ? along : builder.binary(Opcode::kAnd, is_present, along);
  }
  Value result = is_present == nullptr ? builder.computation().add(std::move(local))
                                       : expand_select_and_scatter(builder, local, is_present);
  return site.results({builder.pad(result, operands[2], to_shard)});
}

}  // namespace stretto::spmd
