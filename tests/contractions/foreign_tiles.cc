#include "contractions/foreign_tiles.h"

#include "cpu/library/kernels/microkernel_table.h"

namespace stretto::cpu {

const Microkernels* foreign_microkernels(Isa isa, ElementType type) {
  using STRETTO_ISA::table_for;
  if (isa == Isa::kAvx512 && type == ElementType::kF32) return table_for<Isa::kAvx512, float, float>();
  if (isa == Isa::kAvx512 && type == ElementType::kBF16) return table_for<Isa::kAvx512, float, STRETTO_ISA::Bf16Bits>();
  if (isa == Isa::kNeon && type == ElementType::kF64) return table_for<Isa::kNeon, double, double>();
  return nullptr;
}

}  // namespace stretto::cpu
