// Tensor cores round in their own way, so the interpreter alone cannot say what their fusions give.
#pragma once

#include "cuda/codegen/kernel.h"

namespace stretto::cuda {

// What every plan of the fusion must give, bit for bit. That is `interpreted`, unless it sums floats on tensor cores.
// Then it is the interpreter's epilogue on the sums of the bare product's kernels, and this throws unless those are the
// interpreter's within their rounding.
std::vector<Literal> expected_of_kernels(const Instruction& fusion, const std::vector<Literal>& operands,
                                         std::vector<Literal> interpreted, const Target& target);

}  // namespace stretto::cuda
