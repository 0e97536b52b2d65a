// Top-k, Fourier transforms and random bits.
#include "numerics/fft_plan.h"
#include "passes/patterns.h"
#include "spmd/operations.h"

namespace stretto::spmd {
namespace {

using enum Opcode;

// The placement in which `dim` is whole, and its axes cut the dimension that has the longest shards.
Placement with_whole_dim(const Shard& shard, int64_t dim) {
  Placement placement = shard.placement;
  const Dims& lengths = shard.value->shape.dims;
  const Dims others = other_dims(std::ssize(lengths), {dim});
  const int64_t longest = std::ranges::max(others, {}, [&](int64_t other) { return lengths[other]; });
  placement.dims[longest] = joined(placement.dims[longest], placement.dims[dim]);
  placement.dims[dim].clear();
  return placement;
}

// The state of a generator: the key, the counter, and for Philox perhaps the counter's high half.
Values words_of(ShardBuilder& builder, Value state) {
  Values words;
  for (int64_t i = 0; i < state->shape.elements(); ++i) words.push_back(builder.slice_along(state, 0, i, i + 1));
  return words;
}

Value advanced(ShardBuilder& builder, Values words, Value counters, bool carries) {
  Value counter = builder.binary(kAdd, words[1], builder.reshape(counters, {1}));
  if (carries && words.size() > 2) {
    Value carry = builder.convert(builder.compare(Direction::kLt, counter, words[1]), ElementType::kU64);
    words[2] = builder.binary(kAdd, words[2], carry);
  }
  words[1] = counter;
  return builder.concatenate(std::move(words), 0);
}

}  // namespace

// The best of each shard's best. They are gathered in order, so ties still go to the lower index.
Shards partition_top_k(const Site& site) {
  ShardBuilder& builder = site.builder;
  const Shard& input = site.operands[0];
  const int64_t last = std::ssize(input.extents) - 1;
  const Axes& axes = input.placement.dims[last];
  Shards own = site.repeat({input.value}, site.op.attributes);
  if (axes.empty()) return own;
  const Dims dims = site.shard_dims();
  Value offset = builder.broadcast(builder.offset(axes, input.value->shape.dims[last]), dims);
  Value places = builder.all_gather(builder.binary(kAdd, own[1].value, offset), axes, last);
  Shards best = site.repeat({builder.all_gather(own[0].value, axes, last)}, site.op.attributes);
  const Indexing along_rows{{}, {last}, {last}, count_to(last), count_to(last), Dims(last + 1, 1)};
  best[1].value = builder.make(kGather, {places, builder.reshape(best[1].value, joined(dims, {1}))}, along_rows);
  return best;
}

Shards partition_fft(const Site& site) {
  ShardBuilder& builder = site.builder;
  const int64_t rank = site.op.shape.rank();
  const std::vector<FftStage> stages = fft_stages(site.op.get<Fft>(), rank);
  if (std::ranges::none_of(stages, [&](const FftStage& stage) { return site.is_cut(0, stage.dim); })) {
    return site.repeat(site.operand_values(), site.op.attributes);
  }
  Shard shard = site.operands[0];
  for (const FftStage& stage : stages) {
    shard = builder.reshard(shard, with_whole_dim(shard, stage.dim));
    const Dims order = joined(other_dims(rank, {stage.dim}), {stage.dim});
    Value rows = builder.make(kFft, {builder.transpose(shard.value, order)}, Fft{stage.kind, {stage.length}});
    shard.value = builder.transpose(rows, inverse_permutation(order));
    shard.extents[stage.dim] = shard.value->shape.dims[stage.dim];
  }
  return {shard};
}

Shards partition_random_bits(const Site& site, bool free_random_bits) {
  ShardBuilder& builder = site.builder;
  const Placement& placement = site.cut.results[1];
  const Shape& whole = site.op.shape.result(1);
  const Shape bits{whole.type, placement.shard_dims(whole.dims)};
  const bool is_philox = site.op.get<Generator>().algorithm != Generator::Algorithm::kThreeFry;
  const int64_t per_counter = (is_philox ? 4 : 2) / (bit_width(bits.type) == 64 ? 2 : 1);
  // A shard that starts afresh may use up to one counter for each element.
  const int64_t counters = free_random_bits ? bits.elements() : bits.elements() / per_counter;

  const Axes axes = placement.split_axes();
  const Values words = words_of(builder, site.operands[0].value);
  // A state of two words has its key as the counter's high half, which must be able to take a carry.
  const Values spelt_out = is_philox && words.size() == 2 ? Values{words[0], words[1], words[0]} : words;
  Value state = advanced(builder, spelt_out, builder.offset(axes, counters, ElementType::kU64), is_philox);
  Value generator =
      builder.make(kRngBitGenerator, Shape::of_results({state->shape, bits}), {state}, site.op.attributes);
  Value total = full_of_integer(builder, {ElementType::kU64}, counters * ways(axes));
  return site.results({advanced(builder, words, total, is_philox), builder.result(generator, 1)});
}

}  // namespace stretto::spmd
