#pragma once

#include "base/integers.h"

namespace stretto {

// A sum of sizes that stops at the largest integer.
constexpr int64_t add_bytes(int64_t a, int64_t b) { return a > INT64_MAX - b ? INT64_MAX : a + b; }

// Some bytes that are needed from one time to another, both included.
struct Lifetime {
  int64_t bytes = 0;
  int first = 0;
  int last = 0;
};

struct ArenaLayout {
  Dims offsets;  // aligned to cache lines
  int64_t bytes = 0;
  int64_t live_bytes = 0;  // the most at one time
};

// Gives each an offset, so that none overlap in both time and space.
ArenaLayout lay_out_arena(const std::vector<Lifetime>& lifetimes);

}  // namespace stretto
