// What one device computes of each operation, once its operands lie as the cut says.
#pragma once

#include "spmd/cut.h"
#include "spmd/halo.h"

namespace stretto::spmd {

using Shards = std::vector<Shard>;

struct Site {
  ShardBuilder& builder;
  const Instruction& op;
  const Factors& factors;
  const Cut& cut;
  Shards operands;
  const Placement& wanted;  // for the first result

  Values operand_values() const;
  // The axes along which a dimension of the first result is cut, and the length of its shards.
  const Axes& axes(int64_t dim) const { return cut.results[0].dims[dim]; }
  Dims shard_dims() const { return cut.results[0].shard_dims(op.shape.result(0).dims); }
  bool is_cut(int operand, int64_t dim) const { return !operands[operand].placement.dims[dim].empty(); }
  // Whether a dimension of the first operand needs elements from other shards.
  bool shifts(int dim) const;
  Axes summed_axes() const;

  // `values` as the results, lying as the cut says.
  Shards results(const Values& values) const;
  // The same operation, on other operands and with other attributes.
  Shards repeat(Values values, Attributes attributes) const;
};

// Results may lie otherwise than the cut says, but they are unreduced only where that is wanted.
Shards partition_operation(const Site& site, bool free_random_bits);

// sums.cc
Shards partition_dot(const Site& site);
Shards partition_reduce(const Site& site);
Shards partition_cumulative(const Site& site);
// A dot or convolution with other attributes, whose summed dimensions may be cut.
Shards contract(const Site& site, Value lhs, Value rhs, const Attributes& attributes);

// windows.cc
Shards partition_convolution(const Site& site);
Shards partition_reduce_window(const Site& site);
Shards partition_select_and_scatter(const Site& site);

// movement.cc
Shards partition_slice(const Site& site);
Shards partition_pad(const Site& site);
Shards partition_reverse(const Site& site);
Shards partition_concatenate(const Site& site);

// indexing.cc
// The result, from what each device along the summed axes has of it. `own` is loaded, and blank elsewhere.
Shards share_out(const Site& site, const Carrier& carrier, Value own);
Shards partition_dynamic_slice(const Site& site);
Shards partition_dynamic_update_slice(const Site& site);
Shards partition_gather(const Site& site);
Shards partition_scatter(const Site& site);

// routines.cc
Shards partition_top_k(const Site& site);
Shards partition_fft(const Site& site);
Shards partition_random_bits(const Site& site, bool free_random_bits);

}  // namespace stretto::spmd
