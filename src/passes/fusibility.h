// What the fusion pass knows about single instructions: which can be computed inside a loop nest, and at what price.
#pragma once

#include "ir/graph.h"

namespace stretto {

// Reductions and windows of up to this many terms are written out term by term.
constexpr int64_t kUnrolledTerms = 16;

// A loop this short, inside a vector loop, is unrolled.
constexpr int64_t kUnrolledExtent = 4;

// Whether it only re-indexes its first operand, or makes values from indices, so that copies of it cost nothing.
bool is_index_arithmetic(const Instruction& instruction);

// The terms that one element of a reduce, reduce-window or dot combines; 1 for other operations.
int64_t term_count(const Instruction& instruction);

// Whether one element can be computed from its index alone, with no loop of its own.
bool is_pointwise(const Instruction& instruction);

// Whether it can be generated as the root of a loop nest.
bool is_generated(const Instruction& instruction);

// Roughly how many machine operations one element takes, operands aside.
int64_t element_cost(const Instruction& instruction);

// By id: whether an instruction is better as straight-line code on its elements than as a vector loop.
std::vector<bool> find_unrolled(const Computation& computation);

// By id: whether computing it again in each consumer is cheaper than storing it. That holds for a few cheap operations
// on inputs that together are hardly larger than the result.
std::vector<bool> find_recomputable(const Computation& computation);

// Calls `visit(first, last, first, last)` on each smallest pair of ranges of dimensions that a reshape maps onto each
// other.
void for_each_reshape_group(const Dims& from, const Dims& to,
                            const std::function<void(size_t, size_t, size_t, size_t)>& visit);

}  // namespace stretto
