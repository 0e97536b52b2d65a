// Gets each device a range of one dimension, wherever its elements are. Windows, slices, pads, reversals and
// concatenations along a cut dimension all come down to this.
#pragma once

#include "spmd/shard_builder.h"

namespace stretto::spmd {

// Device i along `axes` wants `length` elements from `first + i * step` on.
struct Ranges {
  int64_t dim = 0;
  Axes axes;
  int64_t first = 0, step = 0, length = 0;
  // Only elements from `begin` to `end` are fetched. The others are `filler`, or anything if that is null.
  int64_t begin = 0, end = 0;
  Value filler = nullptr;
};

// `value` is a shard along `ranges.axes` if `is_cut`, and otherwise has the whole dimension.
Value fetch(ShardBuilder& builder, Value value, bool is_cut, const Ranges& ranges);
// Whether each element of a result of `fetch` lies between `begin` and `end`.
Value is_fetched(ShardBuilder& builder, const Dims& dims, const Ranges& ranges);

// Elements that one device has and others want, in a form that an all-reduce passes on without changing a bit.
struct Carrier {
  explicit Carrier(ElementType element);
  Value load(Builder& builder, Value elements) const { return builder.bitcast(elements, type); }
  Value unload(Builder& builder, Value carried) const { return builder.bitcast(carried, element); }

  ElementType element, type;
  Opcode combiner;
  Literal blank;  // what the other devices give
};

// The `size` elements of a shard from `start` on, which may lie partly or wholly outside it. Those are `filler`.
Value window_of(ShardBuilder& builder, Value shard, int64_t dim, Value start, int64_t size, Value filler);

}  // namespace stretto::spmd
