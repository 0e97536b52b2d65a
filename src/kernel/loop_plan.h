// How a nest's loops run: their order, which one is spread over vector lanes, and which part a tile covers.
// None of it changes a result.
#pragma once

#include "kernel/nest.h"
#include "kernel/tiling.h"

namespace stretto {

struct VectorTarget {
  int register_bytes = 32;
};

struct LoopPlan {
  enum class Tail : uint8_t {
    kNone,
    kOverlap,  // the last vector steps back, and computes some elements again
    kNarrow,   // a second loop, of `tail_width` lanes
  };

  // The kernel is given a tile: an index for each axis, then the end of the last one's range.
  std::vector<int> axes;
  int64_t range_scale = 1;  // the last axis has absorbed inner variables of this extent
  std::vector<int> loops;   // outermost first, without reduced variables

  int vector_variable = -1;  // if it is a reduced one, its lanes are those of the sum's order
  int width = 1;
  Tail tail = Tail::kNone;
  int tail_width = 1;
  bool unrolls_last = false;  // the last loop, which is short and inside the vector loop

  // If not empty: by variable, a box in which the `interior_truths` hold, and which gets code of its own.
  std::vector<Interval> interior;
  std::vector<int32_t> interior_truths;
};

// Joins neighbouring variables that every index uses as one. Of `axes`, only the last may take in others.
void merge_variables(Nest& nest, const std::vector<int>& axes);

// `values` names the nest's arrays.
Footprint footprint_of(const Nest& nest, const std::vector<int>& values, const VectorTarget& target);

// Merges variables and plans the loops. `in_place` says whether some output shares the memory of an input. The knobs
// are `lanes` (the vector loop), `innermost` (a loop) and `width` (the elements of one trip).
LoopPlan plan_loops(Nest& nest, const Tiles& tiles, const std::vector<int>& axes, bool in_place,
                    const VectorTarget& target, const Knobs& knobs = {});

void append_signature(const LoopPlan& plan, std::string& signature);

}  // namespace stretto
