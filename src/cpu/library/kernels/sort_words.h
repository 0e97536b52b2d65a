// Elements as unsigned keys that have their order, and keys as the words that are sorted.
#pragma once

#include <cstddef>

#include "cpu/library/machine.h"

namespace stretto::cpu {

struct KeyCode {
  uint64_t sign = 0;               // of a float
  uint64_t flip = 0;               // the bits that every element has inverted
  uint64_t least_nonzero = 0;      // lesser magnitudes count as +0
  uint64_t infinity = UINT64_MAX;  // greater magnitudes count as the next one up, with no sign
};

struct KeyRange {
  uint64_t least = UINT64_MAX;
  uint64_t greatest = 0;
  bool is_lossy = false;  // whether some key does not give its element's bits back
};

// A word is base | (key - least) >> dropped_bits << index_bits | index.
struct Packing {
  uint64_t least = 0;
  int dropped_bits = 0;
  int index_bits = 0;
};

// For elements of one size. Those that take a range work on these positions of every array.
struct KeyKernels {
  KeyRange (*range)(const KeyCode&, const void* elements, int64_t begin, int64_t end);
  void (*pack_narrow)(const KeyCode&, Packing, const void* elements, uint32_t* words, int64_t begin, int64_t end);
  void (*pack_wide)(const KeyCode&, Packing, const void* elements, uint64_t* words, int64_t begin, int64_t end);
  // These undo a packing that dropped no bits.
  void (*unpack_narrow)(const KeyCode&, Packing, const uint32_t* words, void* elements, int64_t count);
  void (*unpack_wide)(const KeyCode&, Packing, const uint64_t* words, void* elements, int64_t count);
  // The keys of the elements that the low bits of the words number.
  void (*keys_at)(const KeyCode&, const void* elements, const uint64_t* words, uint64_t index_mask, uint64_t* keys,
                  int64_t count);
  // Gives wide words with the positions of some elements, among which are the k least, and returns their number.
  // It takes the total order, a `count` within the limits below, and 8 bytes of scratch for each element.
  int64_t (*candidates)(const KeyCode&, const void* elements, int64_t count, int64_t k, void* scratch, uint64_t* words);
};

constexpr int64_t kLeastFilterRatio = 8;  // of count to k
constexpr int64_t kLeastFilterLength = 256;

template <Isa>
KeyKernels key_kernels(int element_bytes);

}  // namespace stretto::cpu
