// A leaf of s8 terms, which packing has widened to pairs of s16. Integer sums are the same in any order.
#if defined(__AVX2__)

#include "cpu/library/kernels/microkernel_vectors.h"
#include "cpu/library/pair_kernels.h"

namespace stretto::cpu {
namespace {

using Words = uint32_t __attribute__((vector_size(kVectorBytes)));

constexpr int64_t kLanes = kVectorBytes / 4;
constexpr int64_t kRows = kIsa == Isa::kAvx512 ? 8 : 4;
constexpr int64_t kVectors = 2;

template <bool kHasVnni>
STRETTO_INLINE Words add_pair(Words sums, Words left, Words right) {
  if constexpr (kHasVnni) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
    return sums;
  } else {
    Words products;
    asm("vpmaddwd %2, %1, %0" : "=v"(products) : "v"(left), "v"(right));
    return sums + products;
  }
}

template <bool kHasVnni>
STRETTO_INLINE void sum_patch(const uint32_t* left, const uint32_t* right, int64_t blocks, std::byte* sums) {
  Words totals[kRows * kVectors] = {};
  for (; blocks > 0; --blocks, left += kPairBlockWords, right += kPairBlockWords) {
    _Pragma("GCC unroll 2") for (int64_t pair = 0; pair < kBlockPairs; ++pair) {
      STRETTO_UNROLL for (int64_t i = 0; i < kRows * kVectors; ++i) {
        const uint32_t* columns = right + pair * kPairTileLines + i % kVectors * kLanes;
        totals[i] = add_pair<kHasVnni>(totals[i], Words{} + left[i / kVectors * kBlockPairs + pair],
                                       STRETTO_ISA::read<Words>(reinterpret_cast<const std::byte*>(columns)));
      }
    }
  }
  STRETTO_UNROLL for (int64_t i = 0; i < kRows * kVectors; ++i) {
    STRETTO_ISA::write(sums + 4 * (i / kVectors * kPairTileLines + i % kVectors * kLanes), totals[i]);
  }
}

template <bool kHasVnni>
void sum_leaf(const uint32_t* left, const uint32_t* right, int64_t blocks, float* sums) {
  for (int64_t column = 0; column < kPairTileLines; column += kVectors * kLanes) {
    for (int64_t row = 0; row < kPairTileLines; row += kRows) {
      auto* patch = reinterpret_cast<std::byte*>(sums + row * kPairTileLines + column);
      sum_patch<kHasVnni>(left + row * kBlockPairs, right + column, blocks, patch);
    }
  }
}

void keep_no_state() {}

template <bool kHasVnni>
constexpr PairTiles kTiles = {Pairing::kNeighbours, (kHasVnni ? 3.5 : 2.2) * kLanes,
                              keep_no_state,        keep_no_state,
                              sum_leaf<kHasVnni>,   ElementType::kS8};

}  // namespace

template <>
const PairTiles& int8_tiles<kIsa>([[maybe_unused]] bool has_vnni) {
#if defined(__AVX512F__)
  if (has_vnni) return kTiles<true>;
#endif
  return kTiles<false>;
}

}  // namespace stretto::cpu

#endif
