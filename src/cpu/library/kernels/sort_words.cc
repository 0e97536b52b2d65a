// Plain loops, written for the compiler to vectorise.
#include "cpu/library/kernels/sort_words.h"

#include "cpu/library/kernels/lanes.h"
#include "cpu/library/kernels/sort_network.h"

namespace stretto::cpu {
namespace {

using namespace STRETTO_ISA;

constexpr int64_t kFilterColumns = 32;

// A bound that at least k of the keys are within, and few more unless they tie.
template <typename Key>
Key bound_on_least(const Key* keys, int64_t count, int64_t k) {
  Key low = ~Key{0};
  Key high = 0;
  for (int64_t i = 0; i < count; ++i) {
    low = lesser(low, keys[i]);
    high = greater(high, keys[i]);
  }
  while (low < high) {
    const Key middle = low + (high - low) / 2;
    uint32_t within = 0;
    for (int64_t i = 0; i < count; ++i) within += keys[i] <= middle ? 1 : 0;
    if (within < k) {
      low = middle + 1;
    } else {
      high = middle;
      if (within <= k + k / 8) break;
    }
  }
  return high;
}

template <typename Stored>
struct Keys {
  using Key = std::conditional_t<sizeof(Stored) == 8, uint64_t, uint32_t>;
  using SignedKey = std::make_signed_t<Key>;

  explicit STRETTO_INLINE Keys(const KeyCode& code)
      : sign(code.sign),
        magnitude(code.sign == 0 ? 0 : code.sign - 1),
        flip(code.flip),
        least_nonzero(code.least_nonzero),
        infinity(lesser<uint64_t>(code.infinity, magnitude)) {}

  STRETTO_INLINE Key canonical(Key bits) const {
    const auto size = static_cast<SignedKey>(bits & magnitude);
    bits = size < least_nonzero ? 0 : bits;
    return size > infinity ? infinity + 1 : bits;
  }
  STRETTO_INLINE Key mirrored(Key bits) const { return (bits & sign) != 0 ? bits ^ magnitude : bits; }
  STRETTO_INLINE Key ordered(Key bits) const { return mirrored(bits) ^ flip; }
  STRETTO_INLINE Key of(Key bits) const { return ordered(canonical(bits)); }

  Key sign, magnitude, flip;
  SignedKey least_nonzero, infinity;

  static STRETTO_INLINE Key at(const void* elements, int64_t i) { return static_cast<const Stored*>(elements)[i]; }

  static KeyRange range(const KeyCode& code, const void* elements, int64_t begin, int64_t end) {
    const Keys keys(code);
    Key least = ~Key{0};
    Key greatest = 0;
    Key changes = 0;
    for (int64_t i = begin; i < end; ++i) {
      const Key bits = keys.canonical(at(elements, i));
      changes |= bits ^ at(elements, i);
      least = lesser(least, keys.ordered(bits));
      greatest = greater(greatest, keys.ordered(bits));
    }
    return {least, greatest, changes != 0};
  }

  template <typename Word>
  static void pack(const KeyCode& code, Packing packing, const void* elements, Word* __restrict words, int64_t begin,
                   int64_t end) {
    const Keys keys(code);
    const auto least = static_cast<Key>(packing.least);
    const Word index_mask = (Word{1} << packing.index_bits) - 1;
    auto index = static_cast<Word>(begin);
    for (int64_t i = begin; i < end; ++i, ++index) {
      const auto kept = static_cast<Word>((keys.of(at(elements, i)) - least) >> packing.dropped_bits);
      words[i] = static_cast<Word>(kWideWordBase) | kept << packing.index_bits | (index & index_mask);
    }
  }

  template <typename Word>
  static void unpack(const KeyCode& code, Packing packing, const Word* __restrict words, void* elements,
                     int64_t count) {
    const Keys keys(code);
    for (int64_t i = 0; i < count; ++i) {
      const auto kept = static_cast<Key>((words[i] ^ static_cast<Word>(kWideWordBase)) >> packing.index_bits);
      static_cast<Stored*>(elements)[i] = keys.mirrored((kept + static_cast<Key>(packing.least)) ^ keys.flip);
    }
  }

  static void keys_at(const KeyCode& code, const void* elements, const uint64_t* words, uint64_t index_mask,
                      uint64_t* result, int64_t count) {
    const Keys keys(code);
    for (int64_t i = 0; i < count; ++i) result[i] = keys.of(at(elements, words[i] & index_mask));
  }

  // Elements lie in blocks of `depth` rows by kFilterColumns. Gives the least key in each column of each block.
  static void column_minima(Keys keys, const Stored* elements, int64_t blocks, int64_t depth, Key* minima) {
    using V = Lanes<Key>;
    constexpr int kLanes = kLaneCount<Key>;
    for (int64_t block = 0; block < blocks; ++block, minima += kFilterColumns) {
      V least[kFilterColumns / kLanes];
      STRETTO_UNROLL for (V& column : least) column = ~V{};
      for (int64_t row = 0; row < depth; ++row) {
        STRETTO_UNROLL for (V& column : least) {
          const V bits = __builtin_convertvector(read<Lanes<Stored, kLanes * sizeof(Stored)>>(elements), V);
          const auto is_positive = reinterpret<V>((bits & keys.sign) == 0);
          column = lesser(column, bits ^ keys.flip ^ (~is_positive & keys.magnitude));
          elements += kLanes;
        }
      }
      __builtin_memcpy(minima, least, sizeof(least));
    }
  }

  // If k columns each have a key within a bound, so do the k least elements. Longer columns serve nearly as well.
  static Key bound_from(const Key* minima, int64_t count, int64_t k, Key* folded) {
    for (; count >= 8 * k && count >= 2 * kFilterColumns; minima = folded) {
      count /= 2;
      for (int64_t i = 0; i < count; ++i) folded[i] = lesser(minima[i], minima[count + i]);
    }
    return bound_on_least(minima, count, k);
  }

  static int64_t candidates(const KeyCode& code, const void* elements, int64_t count, int64_t k, void* scratch,
                            uint64_t* words) {
    const Keys keys(code);
    const int64_t depth = greater<int64_t>(2, lesser<int64_t>(16, count / greater(4 * k, 4 * kFilterColumns)));
    const int64_t blocks = count / (depth * kFilterColumns);
    auto* minima = static_cast<Key*>(scratch);
    column_minima(keys, static_cast<const Stored*>(elements), blocks, depth, minima);
    Key bound = bound_from(minima, blocks * kFilterColumns, k, minima + blocks * kFilterColumns);

    int64_t found = 0;
    const auto consider = [&](int64_t i) {
      words[found] = kWideWordBase | i;
      found += keys.ordered(at(elements, i)) <= bound ? 1 : 0;
    };
    bool takes_ties = true;
    for (int64_t block = 0; block < blocks; ++block, minima += kFilterColumns) {
      uint32_t columns = 0;
      for (int i = 0; i < kFilterColumns; ++i) columns |= (minima[i] <= bound ? 1U : 0U) << i;
      for (; columns != 0; columns &= columns - 1) {
        for (int64_t row = 0; row < depth; ++row)
          consider((block * depth + row) * kFilterColumns + __builtin_ctz(columns));
      }
      // Once k are found, a later element that ties with the bound loses to them all.
      if (takes_ties && found >= k) {
        if (bound == 0) return found;
        takes_ties = false;
        --bound;
      }
    }
    for (int64_t i = blocks * depth * kFilterColumns; i < count; ++i) consider(i);
    return found;
  }

  static KeyKernels kernels() {
    return {range, pack<uint32_t>, pack<uint64_t>, unpack<uint32_t>, unpack<uint64_t>, keys_at, candidates};
  }
};

}  // namespace

template <>
KeyKernels key_kernels<kIsa>(int element_bytes) {
  if (element_bytes == 1) return Keys<uint8_t>::kernels();
  if (element_bytes == 2) return Keys<uint16_t>::kernels();
  return element_bytes == 4 ? Keys<uint32_t>::kernels() : Keys<uint64_t>::kernels();
}

}  // namespace stretto::cpu
