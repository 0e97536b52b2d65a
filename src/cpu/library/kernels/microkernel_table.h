// Which tiles an instruction set has.
#pragma once

#include "cpu/library/kernels/microkernel_packing.h"
#include "cpu/library/kernels/microkernel_tiles.h"

namespace stretto::cpu::STRETTO_ISA {

template <typename A>
void add_vectors(std::byte* sums, const std::byte* other, int64_t bytes) {
  using Vector = typename A::Vector;
  for (int64_t i = 0; i < bytes; i += sizeof(Vector)) write(sums + i, read<Vector>(sums + i) + read<Vector>(other + i));
}

// Besides its sums, a tile needs a register for each vector of the right and one for the left. Each row and vector
// also takes an address register.
constexpr bool fits_registers(int rows, int vectors, int registers) {
  if (rows == 1) return true;
  return vectors <= 4 && rows <= (vectors == 1 ? 8 : 6) && rows * vectors + vectors + 1 <= registers;
}

template <typename A, int kRegisters>
struct TileTable {
  static constexpr bool kNarrow = sizeof(typename A::Stored) < sizeof(typename A::Sum);
  static constexpr bool kInteger = std::is_integral_v<typename A::Sum>;
  static constexpr bool kPlainFloat = !kNarrow && !kInteger;

  template <int kRows, int kVectors>
  static constexpr void enter(Microkernels& table) {
    const auto slot = [&](TileForm form, int depth = 0) -> TileKernel& {
      return table.tiles[static_cast<int>(form)][depth][kRows - 1][kVectors - 1];
    };
    constexpr int kSums = kRows * kVectors;
    if constexpr (kInteger ? kRows <= 4 && kVectors <= 2 : fits_registers(kRows, kVectors, kRegisters)) {
      if constexpr (kNarrow && kVectors <= 4) {
        slot(TileForm::kWidened) = multiply_tiles<typename A::Widened, kRows, kVectors, 1, false>;
      }
      if constexpr (!kNarrow || (kRows <= 2 && kVectors <= 4)) {
        slot(TileForm::kOuter) = multiply_tiles<A, kRows, kVectors, 1, false>;
      }
    }
    if constexpr (kRows <= (kPlainFloat ? 4 : 1) && kVectors == (kRows <= 2 && !kInteger ? 4 : 2)) {
      slot(TileForm::kSweep) = sweep_tiles<A, kRows, kVectors>;
    }
    if constexpr (kRows == 1 && kVectors <= (kInteger ? 1 : 4)) {
      slot(TileForm::kLanewise) = multiply_tiles<A, 1, kVectors, 1, true>;
      slot(TileForm::kScalar) = multiply_tiles<typename A::Scalar, 1, kVectors, 1, true>;
    }
    if constexpr (kPlainFloat && kRows == 1) {
      if constexpr (kSums <= 4) slot(TileForm::kOuter, 1) = multiply_tiles<A, 1, kVectors, 2, false>;
      if constexpr (kSums <= 2) slot(TileForm::kTransposed) = transpose_tiles<A, kVectors, false>;
      if constexpr (kSums <= 2) slot(TileForm::kScalar, 1) = multiply_tiles<typename A::Scalar, 1, kVectors, 2, true>;
      if constexpr (kSums == 1) {
        slot(TileForm::kScalar, 2) = multiply_tiles<typename A::Scalar, 1, 1, 4, true>;
        slot(TileForm::kLanewiseTransposed) = transpose_tiles<A, 1, true>;
      }
    }
  }

  template <int... kShape>
  static constexpr Microkernels make(std::integer_sequence<int, kShape...>) {
    Microkernels table = {sizeof(typename A::Stored),
                          sizeof(typename A::Sum),
                          sizeof(typename A::Vector),
                          kInteger || kRegisters == 16 ? 2 : 4,
                          A::kBf16,
                          {},
                          pack<A>,
                          add_vectors<typename A::Widened>};
    (enter<kShape / kMostTileVectors + 1, kShape % kMostTileVectors + 1>(table), ...);
    return table;
  }
};

template <Isa kTarget, typename Sum, typename Stored>
const Microkernels* table_for() {
  constexpr int kLanes = Machine{kTarget}.vector_bytes() / sizeof(Sum);
  using Table = TileTable<Arithmetic<Sum, Stored, kLanes>, kTarget == Isa::kAvx2 ? 16 : 32>;
  static constexpr Microkernels kTable =
      Table::make(std::make_integer_sequence<int, kMostTileRows * kMostTileVectors>());
  return &kTable;
}

}  // namespace stretto::cpu::STRETTO_ISA
