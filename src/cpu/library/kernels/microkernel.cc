#include "cpu/library/kernels/microkernel_table.h"

namespace stretto::cpu {

// Integers are summed without sign, which wraps round.
template <>
const Microkernels* microkernels<kIsa>(ElementType type) {
  using STRETTO_ISA::table_for;
  switch (type) {
    case ElementType::kF32:
      return table_for<kIsa, float, float>();
    case ElementType::kF64:
      return table_for<kIsa, double, double>();
    case ElementType::kBF16:
      return table_for<kIsa, float, STRETTO_ISA::Bf16Bits>();
    case ElementType::kS8:
      return table_for<kIsa, uint32_t, int8_t>();
    case ElementType::kS32:
    case ElementType::kU32:
      return table_for<kIsa, uint32_t, uint32_t>();
    case ElementType::kS64:
    case ElementType::kU64:
      return table_for<kIsa, uint64_t, uint64_t>();
    default:
      return nullptr;
  }
}

}  // namespace stretto::cpu
