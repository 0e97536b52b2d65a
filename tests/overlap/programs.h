// Small partitioned programs, as HLO text.
#pragma once

#include <string>

#include "base/error.h"

namespace stretto {

inline std::string heading(int devices) {
  return fmt::format("HloModule m, num_partitions={}, is_partitioned=true, devices_per_host=2\n", devices);
}

// A scan on four devices, two to a host. `lines` make `y` from `x`, and `new` from `stack`. They may read `w`, which is
// this trip's row of `weights`, the counter `i`, `zero`, and the invariant `scale`.
inline std::string scan(int trips, std::string_view lines) {
  const std::string state =
      "i = s32[] parameter(0)  x = f32[4,8] parameter(1)  weights = f32[7,2,8] parameter(2)"
      "  stack = f32[7,8,8] parameter(3)  scale = f32[2,8] parameter(4)";
  return heading(4) + fmt::format(R"(
    more {{ {0}  n = s32[] constant({1})  test = compare(i, n), direction=LT }}
    trip {{ {0}  zero = s32[] constant(0)  one = s32[] constant(1)  next = add(i, one)
      row = dynamic-slice(weights, i, zero, zero), dynamic_slice_sizes={{1,2,8}}  w = f32[2,8] reshape(row)
      {2}
      state = tuple(next, y, weights, new, scale) }}
    main {{ x = f32[4,8] parameter(0)  weights = f32[7,2,8] parameter(1)  stack = f32[7,8,8] parameter(2)
      scale = f32[2,8] parameter(3)  zero = s32[] constant(0)
      loop = while(zero, x, weights, stack, scale), condition=more, body=trip  results = tuple(loop#0, loop#1, loop#3) }})",
                                  state, trips, lines);
}

inline const std::string kMatrixProduct = "lhs_contracting_dims={1}, rhs_contracting_dims={0}";
// From the gathered weights `full`.
inline const std::string kLayer = "  z = f32[4,8] dot(x, full), " + kMatrixProduct + "  y = tanh(z)";
inline const std::string kGradient = "  g = f32[8,8] dot(x, x), lhs_contracting_dims={0}, rhs_contracting_dims={0}";
inline const std::string kGather = "  full = all-gather(w), dimensions={0}";
inline const std::string kNoStore = "  new = negate(stack)";

// Stores `sum`, of that many rows.
inline std::string store(int rows) {
  return fmt::format("  slot = f32[1,{},8] reshape(sum)  new = dynamic-update-slice(stack, slot, i, zero, zero)", rows);
}

inline const std::string kGatheringTrip = kGather + kLayer + kNoStore;
inline const std::string kReducingTrip = kGradient + "  sum = all-reduce(g)  y = tanh(x)" + store(8);
inline const std::string kScatteringTrip =
    kGradient + "  sum = reduce-scatter(g), dimensions={0}  y = tanh(x)" + store(2);
inline const std::string kShardedTrip =
    kGather + kLayer + kGradient + "  sum = reduce-scatter(g), dimensions={0}" + store(2);

// `result = dot(lhs, rhs)`, where one operand is `full`: `shard` gathered along `dim`.
inline std::string gathered_dot(int devices, std::string_view shard, int dim, std::string_view other,
                                std::string_view dot) {
  return heading(devices) + fmt::format(
                                "main {{ shard = {} parameter(0)  other = {} parameter(1)  full = all-gather(shard), "
                                "dimensions={{{}}}  {} }}",
                                shard, other, dim, dot);
}

// Layers of a tensor-parallel perceptron on two hosts.
inline std::string perceptron(int rows, int width, int layers) {
  std::string text = fmt::format(
      "HloModule m, num_partitions=2, devices_per_host=1\n"
      "main {{ x0 = f32[{0},{1}] parameter(0)  up = f32[{1},{1}] parameter(1)  down = f32[{1},{1}] parameter(2)",
      rows, width);
  for (int i = 0; i < layers; ++i) {
    text += fmt::format(
        "  h{0} = f32[{2},{3}] dot(x{0}, up), {4}  a{0} = tanh(h{0})  p{0} = f32[{2},{3}] dot(a{0}, down), {4}"
        "  s{0} = all-reduce(p{0})  x{1} = add(x{0}, s{0})",
        i, i + 1, rows, width, kMatrixProduct);
  }
  return text + " }";
}

}  // namespace stretto
