// Sorts unsigned words: by their leading bits into buckets, and those by a network.
#pragma once

#include <array>

#include "cpu/library/kernels/sort_network.h"
#include "runtime/thread_pool.h"

namespace stretto::cpu {

// Threads that share one long row, which they cut into equal pieces.
struct Team {
  ThreadPool* pool = nullptr;
  int pieces = 1;
  uint32_t* counts = nullptr;  // kMostDigits for each piece

  template <typename Body>
  void for_each(int64_t count, const Body& body) const {
    if (pieces > 1) return pool->parallel_for(count, [&](int64_t task, int /*worker*/) { body(task); });
    for (int64_t task = 0; task < count; ++task) body(task);
  }
  // Calls body(piece, begin, end).
  template <typename Body>
  void for_each_piece(int64_t length, const Body& body) const {
    for_each(pieces, [&](int64_t piece) { body(piece, length * piece / pieces, length * (piece + 1) / pieces); });
  }
};

constexpr int kMostPieces = 64;
constexpr int kMostDigitBits = 14;
constexpr int64_t kMostDigits = 1 << kMostDigitBits;

struct Buckets {
  static constexpr int kMost = 1024;
  int count = 0;
  std::array<uint32_t, kMost + 1> bounds;
};

// Moves words, which lie in [least, greatest], into buckets of ascending ranges. Those that differ only in their low
// `kept_bits` stay together.
template <typename Word>
void distribute(const Word* from, Word* to, int64_t count, Word least, Word greatest, int kept_bits, const Team& team,
                Buckets& buckets);

// Leaves the result in `target`, which is either `words` or `spare`.
template <typename Word>
void sort_words(SortRows<Word> network, Word* words, Word* spare, int64_t count, Word* target);

}  // namespace stretto::cpu
