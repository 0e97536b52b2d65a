#include "cpu/library/kernels/microkernel_vectors.h"
#include "cpu/library/pair_kernels.h"

namespace stretto::cpu {
namespace {

using STRETTO_ISA::lesser;
using STRETTO_ISA::read;
using STRETTO_ISA::write;

// Packing moves squares of 8 lines by 8 pairs.
constexpr int kSide = 8;
constexpr int kSquareTerms = 2 * kSide;
using Pairs = uint32_t __attribute__((vector_size(32)));
using Terms = uint16_t __attribute__((vector_size(32)));

STRETTO_INLINE bool are_adjacent(const int64_t* offsets, int64_t count, int64_t bytes) {
  int64_t gaps = 0;
  for (int64_t i = 0; i < count; ++i) gaps |= offsets[i] - offsets[0] - i * bytes;
  return gaps == 0;
}

STRETTO_INLINE void transpose(Pairs (&square)[kSide]) {
  Pairs twos[kSide];
  Pairs fours[kSide];
  STRETTO_UNROLL for (int i = 0; i < kSide; i += 2) {
    twos[i] = __builtin_shufflevector(square[i], square[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
    twos[i + 1] = __builtin_shufflevector(square[i], square[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
  }
  STRETTO_UNROLL for (int i = 0; i < kSide; i += 2) {
    const int from = i / 4 * 4 + i % 4 / 2;
    fours[i] = __builtin_shufflevector(twos[from], twos[from + 2], 0, 1, 8, 9, 4, 5, 12, 13);
    fours[i + 1] = __builtin_shufflevector(twos[from], twos[from + 2], 2, 3, 10, 11, 6, 7, 14, 15);
  }
  STRETTO_UNROLL for (int i = 0; i < kSide / 2; ++i) {
    square[i] = __builtin_shufflevector(fours[i], fours[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    square[i + 4] = __builtin_shufflevector(fours[i], fours[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
  }
}

// `kCount` terms, as 16 bits each.
template <typename Stored, int kCount>
STRETTO_INLINE auto read_terms(const std::byte* data) {
  using STRETTO_ISA::Elements;
  return __builtin_convertvector(read<Elements<Stored, kCount>>(data), Elements<uint16_t, kCount>);
}

template <typename Stored, bool kIsLeft, Pairing kPairing>
class Packer {
 public:
  static void pack(const PairLines& source, uint32_t* packed) {
    constexpr int kGroups = kPairTileLines / kSide;
    // Missing lines repeat the last. Their sums are never stored.
    int64_t lines[kPairTileLines];
    for (int64_t i = 0; i < kPairTileLines; ++i) lines[i] = source.lines[lesser(i, source.line_count - 1)];
    bool has_adjacent_lines[kGroups];
    for (int64_t i = 0; i < kGroups; ++i)
      has_adjacent_lines[i] = are_adjacent(lines + i * kSide, kSide, sizeof(Stored));

    const int64_t blocks = (source.term_count + 2 * kBlockPairs - 1) / (2 * kBlockPairs);
    for (int64_t pair = 0; pair < blocks * kBlockPairs; pair += kSide) {
      const int64_t* terms = source.terms + lesser(2 * pair, source.term_count);
      const int64_t count = lesser<int64_t>(kSquareTerms, source.terms + source.term_count - terms);
      const bool has_adjacent_terms = count == kSquareTerms && are_adjacent(terms, kSquareTerms, sizeof(Stored));
      uint32_t* block = packed + pair / kBlockPairs * kPairBlockWords;
      for (int64_t line = 0; line < kPairTileLines; line += kSide) {
        uint32_t* target = block + line * kLineStep + pair % kBlockPairs * kPairStep;
        if (has_adjacent_terms) {
          along_terms<Stored>(source.data + terms[0], lines + line, target);
        } else if (has_adjacent_lines[line / kSide] || count == 0) {
          along_lines(source.data + lines[line], terms, count, target);
        } else {
          one_by_one(source.data, lines + line, terms, count, target);
        }
      }
    }
  }

 private:
  static constexpr uint16_t kFiller = kIsLeft ? 0x8000 : 0;
  static constexpr int64_t kLineStep = kIsLeft ? kBlockPairs : 1;
  static constexpr int64_t kPairStep = kIsLeft ? 1 : kPairTileLines;

  // `square` has a vector for each line, or else for each pair.
  template <bool kByLine>
  STRETTO_INLINE static void store(Pairs (&square)[kSide], uint32_t* target) {
    if constexpr (kByLine != kIsLeft) transpose(square);
    STRETTO_UNROLL for (int i = 0; i < kSide; ++i) {
      write(reinterpret_cast<std::byte*>(target + i * kLineStep * kPairStep), square[i]);
    }
  }

  template <typename Term>
  STRETTO_INLINE static void along_terms(const std::byte* data, const int64_t* lines, uint32_t* target) {
    Pairs square[kSide];
    STRETTO_UNROLL for (int i = 0; i < kSide; ++i) {
      Terms terms = read_terms<Term, kSquareTerms>(data + lines[i]);
      if constexpr (kPairing == Pairing::kSameChain) {
        terms = __builtin_shufflevector(terms, terms, 2, 0, 3, 1, 6, 4, 7, 5, 10, 8, 11, 9, 14, 12, 15, 13);
      }
      square[i] = __builtin_bit_cast(Pairs, terms);
    }
    store<true>(square, target);
  }

  STRETTO_INLINE static Pairs across(const std::byte* data, const int64_t* terms, int64_t count, int term) {
    return term < count ? __builtin_convertvector((read_terms<Stored, kSide>(data + terms[term])), Pairs)
                        : Pairs{} + kFiller;
  }

  STRETTO_INLINE static void along_lines(const std::byte* data, const int64_t* terms, int64_t count, uint32_t* target) {
    Pairs square[kSide];
    STRETTO_UNROLL for (int i = 0; i < kSide; ++i) {
      const int high = kPairing == Pairing::kNeighbours ? 2 * i + 1 : i / 2 * 4 + i % 2;
      const int low = kPairing == Pairing::kNeighbours ? 2 * i : high + 2;
      square[i] = across(data, terms, count, low) | across(data, terms, count, high) << 16;
    }
    store<false>(square, target);
  }

  static void one_by_one(const std::byte* data, const int64_t* lines, const int64_t* terms, int64_t count,
                         uint32_t* target) {
    uint16_t gathered[kSide][kSquareTerms];
    int64_t starts[kSide];
    for (int i = 0; i < kSide; ++i) {
      starts[i] = i * static_cast<int64_t>(sizeof(Terms));
      write(reinterpret_cast<std::byte*>(gathered[i]), Terms{} + kFiller);
      for (int64_t term = 0; term < count; ++term) {
        // NOLINTNEXTLINE(bugprone-signed-char-misuse): an s8 keeps its sign
        gathered[i][term] = static_cast<uint16_t>(read<Stored>(data + lines[i] + terms[term]));
      }
    }
    along_terms<uint16_t>(reinterpret_cast<const std::byte*>(gathered), starts, target);
  }
};

template <bool kIsLeft>
void pack(const PairLines& source, Pairing pairing, uint32_t* packed) {
  pairing == Pairing::kNeighbours ? Packer<uint16_t, kIsLeft, Pairing::kNeighbours>::pack(source, packed)
                                  : Packer<uint16_t, kIsLeft, Pairing::kSameChain>::pack(source, packed);
}

template <bool kIsLeft>
void pack_int8(const PairLines& source, Pairing /*pairing*/, uint32_t* packed) {
  Packer<int8_t, kIsLeft, Pairing::kNeighbours>::pack(source, packed);
}

constexpr int kLanes = kVectorBytes / sizeof(float);

template <typename Sum, int kCount = kLanes>
STRETTO_INLINE auto sums_at(const float* place) {
  return read<STRETTO_ISA::Elements<Sum, kCount>>(reinterpret_cast<const std::byte*>(place));
}

template <typename Sum>
void add_tiles(const float* first, const float* second, float* sums) {
  _Pragma("GCC unroll 4") for (int64_t i = 0; i < kPairTileSums; i += kLanes) {
    write(reinterpret_cast<std::byte*>(sums + i), sums_at<Sum>(first + i) + sums_at<Sum>(second + i));
  }
}

void store_tile(const float* sums, const PairResults& results) {
  const PairResults to = results;
  for (int64_t column = 0; column < to.column_count;) {
    const bool is_vector = column + kLanes <= to.column_count && are_adjacent(to.columns + column, kLanes, 4);
    std::byte* target = to.data + to.columns[column];
    for (int64_t row = 0; row < to.row_count; ++row) {
      const float* source = sums + row * kPairTileLines + column;
      is_vector ? write(target + to.rows[row], sums_at<uint32_t>(source))
                : write(target + to.rows[row], sums_at<uint32_t, 1>(source));
    }
    column += is_vector ? kLanes : 1;
  }
}

}  // namespace

template <>
PairMoves pair_moves<kIsa>(ElementType operand_type) {
  if (operand_type == ElementType::kS8) return {pack_int8<true>, pack_int8<false>, add_tiles<uint32_t>, store_tile};
  return {pack<true>, pack<false>, add_tiles<float>, store_tile};
}

}  // namespace stretto::cpu
