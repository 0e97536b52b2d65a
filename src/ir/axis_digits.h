// A list of axes as one number.
#pragma once

#include <span>

#include "ir/sharding.h"

namespace stretto {

// Into how many shards `axes` cut.
inline int64_t ways(std::span<const Axis> axes) {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.size;
  return count;
}

// Which of those shards the device at `position` has.
inline int64_t index_along(const Axes& axes, int64_t position) {
  int64_t index = 0;
  for (const Axis& axis : axes) index = index * axis.size + position / axis.stride % axis.size;
  return index;
}

}  // namespace stretto
