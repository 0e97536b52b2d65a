// The collectives that take an array from one placement to another, planned apart from their emission so that they can
// be priced first. A plan depends on the sizes and the placements alone.
#pragma once

#include "spmd/axes.h"

namespace stretto::spmd {

struct Move {
  enum class Kind : uint8_t {
    kResize,         // a dimension that is not cut gains or loses its padding
    kSlice,          // each device keeps its part along `axes` of `dim`
    kReduceScatter,  // over `axes`, which then cut the dimensions that `after` says
    kAllReduce,
    kAllToAll,  // `axes` go from the end of `source_dim` to the end of `dim`
    kPermute,
    kAllGather,
    kSpread,  // as kAllGather, but what the others have is zero, which makes the array unreduced
    kZero,    // all but the first device along `axes` get zeros, to the same end
  };
  Kind kind;
  Axes axes;
  int64_t dim = 0, source_dim = 0;
  Placement after;
  Dims shard;  // after it
};

struct Route {
  std::vector<Move> moves;
  double elements_received = 0;  // by each device
};

// Combines the parts along the unreduced axes that `to` lacks, and goes as far towards `to` as that does for nothing.
// The moves compute the tree over those axes, in their order.
Route plan_reduction(const Dims& extents, const Placement& from, const Placement& to);
Route plan_route(const Dims& extents, const Placement& from, const Placement& to);

}  // namespace stretto::spmd
