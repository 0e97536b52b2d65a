// Arrays that a dynamic-update-slice or a scatter makes from zeros, and how to add one to a sum by touching only the
// window that it wrote.
#pragma once

#include "passes/apply_rule.h"

namespace stretto {

bool is_summing(const Instruction& scatter);
bool is_overwriting(const Instruction& scatter);

// Whether `value` is large, and +0 apart from a few elements that are each written once.
bool is_sparse(Value value);
// `sum + term`, except that a -0 outside the term's window stays.
Value add_into(Builder& builder, Value sum, const Instruction& term);

// The operands that say where the window is.
Values place_of(const Instruction& term);
// Whether the windows of two terms are always either the same or disjoint, and their places can be compared.
bool have_like_windows(const Instruction& a, const Instruction& b);
// Adds +0 to the window of `sum` at `place`, unless that is where the like window of `term` is.
Value clear_negative_zeros(Builder& builder, Value sum, const Instruction& term, const Values& place);

}  // namespace stretto
