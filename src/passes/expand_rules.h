// The rules of `expand`, one to a file.
#pragma once

#include "passes/apply_rule.h"

namespace stretto {

// A dot or convolution. Null if back ends have its types.
Value expand_contraction(Builder& builder, const Instruction& contraction, bool keeps_f16 = false);
// Null if back ends have its type and body.
Value expand_cumulative(Builder& builder, const Instruction& cumulative);
Values expand_random_bits(Builder& builder, const Instruction& generator);
// Elements for which `is_present` is false count as padding.
Value expand_select_and_scatter(Builder& builder, const Instruction& instruction, Value is_present = nullptr);

// Finds the index of each argmax and argmin by plain reductions, which vectorise where a fold over pairs cannot.
bool expand_arg_extrema(Computation& computation);

}  // namespace stretto
