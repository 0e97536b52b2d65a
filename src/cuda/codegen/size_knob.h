#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "base/knobs.h"

namespace stretto::cuda {

// The greatest power of two up to `size`, or 1.
inline int64_t floor_of(int64_t size) {
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(size, 1)));
}

// The least power of two from `size` up.
inline int64_t ceiling_of(int64_t size) { return static_cast<int64_t>(std::bit_ceil<uint64_t>(size)); }

// A knob whose alternatives are the powers of two from `least` to `most`. Those nearer to the default are tried first.
inline int64_t choose_size(const Knobs& knobs, const char* name, int64_t usual, int64_t least, int64_t most) {
  const auto options = [&] {
    std::vector<Option<int64_t>> sizes;
    for (int64_t size = least; size <= most; size *= 2)
      sizes.push_back({size, 1 + 0.1 * std::abs(std::log2(size) - std::log2(usual))});
    return sizes;
  };
  return knobs.choose(name, usual, options, [](int64_t size) { return std::to_string(size); });
}

}  // namespace stretto::cuda
