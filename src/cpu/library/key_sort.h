// Sorts dense rows by keys. An element becomes one word: its first key, less the least there is, above its position.
// So no two words are equal, and the sort is stable. Where a key does not fit or others follow it, each run of words
// that tie is sorted again.
#pragma once

#include "cpu/library/kernels/sort_words.h"
#include "cpu/library/word_sort.h"
#include "numerics/comparator.h"

namespace stretto::cpu {

// Rows that follow each other in memory, in several arrays.
struct SortChunk {
  int64_t rows = 1;
  const std::byte* const* operands = nullptr;
  std::byte* const* results = nullptr;
  int32_t* positions = nullptr;  // if not null, receives where in its row each result came from
  std::byte* scratch = nullptr;
};

class KeySort {
 public:
  // Results have the first `kept` elements of each sorted row.
  KeySort(const std::vector<SortKey>& keys, const std::vector<ElementType>& types, int64_t length, int64_t kept,
          Isa isa);

  int64_t scratch_bytes(int64_t rows) const { return 2 * round_up(rows * length_, 8) * sizeof(uint64_t); }

  // A team of several needs a single row. False, with nothing done, if a NaN leaves the order undefined.
  bool sort(const SortChunk& chunk, const Team& team) const;

 private:
  struct Key {
    SortKey key;
    KeyKernels kernels;
    KeyCode codes[2];  // where subnormals are kept, and where they are zero

    const KeyCode& code() const;
    bool has_nan(const KeyRange& range) const;
  };

  // The operands, by number, that can be read off the words and need not be fetched from all over memory.
  struct Shortcuts {
    int key = -1;
    int position = -1;
  };

  Shortcuts shortcuts_for(const SortChunk& chunk, const KeyRange& range, const Packing& packing,
                          const Team& team) const;
  KeyRange range_of(const Key& key, const SortChunk& chunk, const Team& team) const;
  template <typename Word>
  void sort_as(const SortChunk& chunk, const KeyRange& range, Packing packing, const Team& team) const;
  bool may_tie(size_t key, const Packing& packing) const { return packing.dropped_bits > 0 || key + 1 < keys_.size(); }
  void break_ties(const SortChunk& chunk, size_t key, Packing packing, uint64_t* words, uint64_t* spare,
                  int64_t count) const;
  void sort_run(const SortChunk& chunk, size_t key, int index_bits, uint64_t* words, uint64_t* spare,
                int64_t count) const;
  template <typename Word>
  void emit(const SortChunk& chunk, const Packing& packing, Shortcuts shortcuts, const Word* words, int64_t first,
            int64_t count) const;
  void select(const SortChunk& chunk) const;

  std::vector<Key> keys_;
  std::vector<int> element_bytes_;
  int64_t length_, kept_;
  SortNetworks networks_;
};

}  // namespace stretto::cpu
