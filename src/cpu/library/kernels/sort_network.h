#pragma once

#include "cpu/library/machine.h"

namespace stretto::cpu {

constexpr int64_t kMostNetworkWords = 4096;
// Rows up to this length are sorted side by side, one in each lane.
constexpr int64_t kMostLaneWords = 256;

// A 64-bit word is this, plus a number below it. Such words compare as the doubles with their bits do.
constexpr uint64_t kWideWordBase = uint64_t{1} << 61;

// Sorts each of `rows` consecutive rows of unsigned words. `to` may be `from`.
template <typename Word>
using SortRows = void (*)(const Word* from, Word* to, int64_t length, int64_t rows);

struct SortNetworks {
  SortRows<uint32_t> narrow = nullptr;
  SortRows<uint64_t> wide = nullptr;
};

template <Isa>
SortNetworks sort_networks();

}  // namespace stretto::cpu
