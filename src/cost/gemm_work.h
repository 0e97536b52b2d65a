// The matrix products in an operation, be it a dot, a convolution or a call of a GPU library.
#pragma once

#include "cost/tables.h"
#include "ir/graph.h"

namespace stretto {

struct GemmWork {
  GemmSize size;
  ElementType lhs = ElementType::kF32, rhs = ElementType::kF32, result = ElementType::kF32;
  double count = 1;           // of such products; a causal mask halves it
  bool is_attention = false;  // its scores never reach memory
};

// Nothing for any other operation, and for a custom call that is not known.
std::optional<GemmWork> gemm_work(const Instruction& instruction);

}  // namespace stretto
