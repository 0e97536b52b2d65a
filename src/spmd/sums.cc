// Dots, reductions and scans along cut dimensions. Each device leaves its subtree of the sum unrounded, a collective
// adds the subtrees in the order of the summed dimensions, and only then come the initial value and the rounding.
#include "numerics/identity.h"
#include "numerics/sum_order.h"
#include "spmd/operations.h"

namespace stretto::spmd {
namespace {

using enum Opcode;

// The real type in which a dot or convolution adds.
ElementType sum_type(ElementType operand, ElementType result) {
  if (!is_inexact(result)) return result;
  const bool is_double = part_type(operand) == ElementType::kF64 || part_type(result) == ElementType::kF64;
  return is_double ? ElementType::kF64 : ElementType::kF32;
}

}  // namespace

Shards contract(const Site& site, Value lhs, Value rhs, const Attributes& attributes) {
  if (site.summed_axes().empty()) return site.repeat({lhs, rhs}, attributes);
  ShardBuilder& builder = site.builder;
  const ElementType type = site.op.shape.type;
  const Shape partial{sum_type(lhs->shape.type, type), site.shard_dims()};
  const auto total_of = [&](Value a, Value b) {
    const Shard parts = site.results({builder.make(site.op.opcode, partial, {a, b}, attributes)})[0];
    return builder.combine(parts, site.wanted, type == ElementType::kPred ? kOr : kAdd);
  };
  Shard total;
  if (is_complex(lhs->shape.type) && is_inexact(type)) {
    // A complex product is made of four real sums.
    const Values a = {builder.unary(kReal, lhs), builder.unary(kImag, lhs)};
    const Values b = {builder.unary(kReal, rhs), builder.unary(kImag, rhs)};
    total = total_of(a[0], b[0]);
    Value real = builder.binary(kSubtract, total.value, total_of(a[1], b[1]).value);
    Value imag = builder.make(kAdd, {total_of(a[0], b[1]).value, total_of(a[1], b[0]).value});
    total.value = builder.binary(kComplex, real, imag);
  } else {
    total = total_of(lhs, rhs);
  }
  total.value = builder.convert(total.value, type);
  return {total};
}

Shards partition_dot(const Site& site) {
  const auto& dims = site.op.get<DotDims>();
  Value zero = site.builder.zeros({site.operands[0].value->shape.type});
  Value lhs = site.builder.masked(site.operands[0], dims.lhs_contracting, zero);
  return contract(site, lhs, site.builder.masked(site.operands[1], dims.rhs_contracting, zero), dims);
}

Shards partition_reduce(const Site& site) {
  const Axes summed = site.summed_axes();
  if (summed.empty()) return site.repeat(site.operand_values(), site.op.attributes);
  ShardBuilder& builder = site.builder;
  const Opcode combiner = *tree_combiner(site.op.body());
  const ElementType carried = accumulator_type(combiner, site.op.shape.type);
  Shard terms = site.operands[0];
  terms.value = builder.convert(terms.value, carried);
  Value identity = builder.constant(identity_of(combiner, carried));
  Value part =
      builder.reduce(builder.masked(terms, site.op.dimensions(), identity), identity, site.op.dimensions(), combiner);
  Shard total = builder.combine(site.results({part})[0], site.wanted, combiner);
  Value init =
      builder.only_on_first(builder.convert(site.operands[1].value, carried), among(summed, total.placement.unreduced));
  Value with_init = builder.binary(combiner, builder.broadcast(init, total.value->shape.dims), total.value);
  total.value = builder.convert(with_init, site.op.shape.type);
  return {total};
}

// Each device scans its blocks. The blocks' totals are gathered and scanned by all, as one device would scan them.
Shards partition_cumulative(const Site& site) {
  const int64_t dim = site.op.get<Cumulative>().dim;
  const bool reverse = site.op.get<Cumulative>().reverse;
  const Axes& axes = site.axes(dim);
  if (axes.empty()) return site.repeat(site.operand_values(), site.op.attributes);
  ShardBuilder& builder = site.builder;
  const Opcode combiner = *tree_combiner(site.op.body());
  const ElementType carried = accumulator_type(combiner, site.op.shape.type);
  const auto scan = [&](Value value, int64_t along) {
    return builder.make(kCumulative, {value}, Cumulative{along, reverse}, only_body(binary_body(combiner, carried)));
  };
  const Dims shard = site.shard_dims();
  const int64_t block = rounds(combiner, carried) ? kCumulativeBlock : shard[dim];
  Dims outer = shard;
  outer[dim] /= block;
  Dims blocked = outer;
  blocked.insert(blocked.begin() + dim + 1, block);

  Value within = scan(builder.reshape(builder.convert(site.operands[0].value, carried), blocked), dim + 1);
  const int64_t last = reverse ? 0 : block - 1;
  Value totals = builder.reshape(builder.slice_along(within, dim + 1, last, last + 1), outer);
  Value running = scan(builder.all_gather(totals, axes, dim), dim);
  const int64_t shift = reverse ? -1 : 1;
  Value earlier = builder.pad_along(running, dim, shift, -shift, builder.constant(neutral_of(combiner, carried)));
  Value own = builder.dynamic_slice_along(earlier, dim, builder.offset(axes, outer[dim]), outer[dim]);
  Value result =
      builder.binary(combiner, builder.broadcast(own, blocked, other_dims(std::ssize(blocked), {dim + 1})), within);
  return site.results({builder.convert(builder.reshape(result, shard), site.op.shape.type)});
}

}  // namespace stretto::spmd
