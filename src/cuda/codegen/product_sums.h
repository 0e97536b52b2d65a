// The arithmetic that all kernels of matrix products share.
#pragma once

#include "cuda/codegen/integer.h"
#include "cuda/codegen/matrix_product.h"
#include "kernel/emit/reduction_state.h"

namespace stretto::cuda {

using Values = std::vector<Value*>;

// From `first`, until it reaches `end` exactly, and at least once. Unlike the emitter's loops it counts in the width of
// `first`, since these kernels have no register to spare.
void count_through(Int first, Int end, int64_t step, const std::function<void(Int)>& body);

// Adjacent elements, in as few accesses as there can be. The address is aligned to all of them, or to 16 bytes. There
// may be several only if they have 32 bits or more.
Values load_adjacent(GpuEmitter& e, llvm::Type* type, Value* address, int64_t count);
void store_adjacent(GpuEmitter& e, std::span<Value* const> values, Value* address);

Value* add_sums(GpuEmitter& e, const TermTree& tree, Value* a, Value* b);
Value* add_product(GpuEmitter& e, const TermTree& tree, Value* sum, Value* left, Value* right);

// Gives the sums of the terms from `first` on, which start as `zero`. A leaf may have no terms.
using LeafEmitter = std::function<Values(Int first, Int length, Value* zero)>;
// The sums of one of `parts` equal subtrees. Those of its finished subtrees wait in local memory.
Values sum_subtree(const MatrixProduct& product, Int part, int64_t parts, const LeafEmitter& sum_leaf);

}  // namespace stretto::cuda
