// The kinds of operation. To add one, write its generator and give it a row in the table at the end of that file.
#pragma once

#include "random/scope.h"

namespace stretto::random {

std::vector<Kind> elementwise_kinds();
std::vector<Kind> movement_kinds();
std::vector<Kind> indexing_kinds();
std::vector<Kind> reduction_kinds();
std::vector<Kind> sorting_kinds();
std::vector<Kind> contraction_kinds();
std::vector<Kind> linear_algebra_kinds();
std::vector<Kind> motif_kinds();
std::vector<Kind> control_kinds();

// Parts that several kinds use.

// An operation that takes two values of `type`, and mostly keeps them finite.
Opcode arithmetic_on(Random& random, ElementType type);
// A body of (accumulated, new): mostly one operation, or else something whose order shows.
std::unique_ptr<Computation> random_combiner(Random& random, ElementType type);
// One dimension of a window that has at most `most_size` places, over `extent` elements.
WindowDim random_window(Random& random, int64_t extent, int64_t most_size);
// `operand`, with a part replaced by a dynamic-update-slice or a scatter.
Value updated_slice(Scope& scope, Value operand);
Value scattered_into(Scope& scope, Value operand);
// A dot's or convolution's weights, which keep the size of the values that they weigh. They are finite.
Value weights(Scope& scope, const Shape& shape, int64_t terms);

}  // namespace stretto::random
