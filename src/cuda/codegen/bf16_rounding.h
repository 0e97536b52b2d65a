#pragma once

namespace llvm {
class Function;
}

namespace stretto::cuda {

// Replaces the integer arithmetic by which numerics/conversions.cc rounds to bf16 with the GPU's own conversion. That
// is quicker, and also needed: the arithmetic may take a computed NaN to have low bits of zero, as a CPU's has. A GPU's
// is 0x7fffffff, which would round to -0.
void use_bf16_conversions(llvm::Function& function);

}  // namespace stretto::cuda
