// The factors of gather and scatter.
#include "numerics/identity.h"
#include "numerics/sum_order.h"
#include "passes/patterns.h"
#include "spmd/factors.h"

namespace stretto::spmd {
namespace {

using enum Factor::Kind;

// Whether devices may scatter their own updates apart and combine the arrays. In floats that keeps the bits of
// updates that do not collide across devices only if the array starts at zero, as a gradient's does.
bool combines_across_devices(const Instruction& scatter) {
  const std::optional<Opcode> combiner = tree_combiner(scatter.body());
  if (!combiner) return false;
  return !rounds(*combiner, scatter.shape.type) ||
         (combiner == Opcode::kAdd && is_splat_of(behind_shardings(scatter.operands[0]), 0));
}

}  // namespace

void add_indexing_factors(Factors& factors, const Instruction& op) {
  const auto& indexing = op.get<Indexing>();
  const bool gathers = op.is(Opcode::kGather);
  const int count = op.shape.result_count();
  const Shape& array = op.operands[0]->shape;
  const Shape& windows = gathers ? op.shape : op.operands.back()->shape;
  const auto add = [&](Factor factor, int64_t in_array, int64_t in_indices, int64_t in_windows) {
    Dims dims = joined(joined(Dims(count, in_array), {in_indices}), Dims(count, in_windows));
    factors.add(std::move(factor), gathers ? dims : joined(dims, Dims(count, in_array)));
  };
  // A dimension from which each index picks one element, which one device has.
  const auto add_picked = [&](int64_t dim) {
    const Factor::Kind kind = gathers ? kSummed : kParallel;
    add({array.dims[dim], contains(indexing.indexed_dims, dim) ? kind : kWhole}, dim, -1, -1);
  };

  const Dims spanned = other_dims(array.rank(), joined(indexing.collapsed_dims, indexing.operand_batching_dims));
  int64_t in_indices = 0;
  for (int64_t dim = 0; dim < windows.rank(); ++dim) {
    const int64_t size = windows.dims[dim];
    if (const int64_t i = position_of(indexing.window_dims, dim); i >= 0) {
      if (size == array.dims[spanned[i]]) {
        add({size}, spanned[i], -1, dim);
      } else if (size == 1) {
        add_picked(spanned[i]);
      } else {
        add({array.dims[spanned[i]], kWhole}, spanned[i], -1, -1);
      }
    } else if (const int64_t pair = position_of(indexing.indices_batching_dims, in_indices); pair >= 0) {
      add({size}, indexing.operand_batching_dims[pair], in_indices++, dim);
    } else {
      add({size, gathers ? kParallel : combines_across_devices(op) ? kSummed : kWhole}, -1, in_indices++, dim);
    }
  }
  for (int64_t dim : indexing.collapsed_dims) add_picked(dim);
}

}  // namespace stretto::spmd
