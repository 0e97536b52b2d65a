// The rules of `simplify`, one family to a file. Each keeps every bit of every result.
//
// They rely on each other for a normal form, in which the operands that a rule meets already are:
// - No array is empty, and a constant of equal elements is the broadcast of a scalar.
// - An iota has one dimension.
// - Element-wise operations, transposes, reductions, dots and the operands of broadcasts have no dimension of extent 1.
//   Reshapes add and remove those, and cancel between such operations.
#pragma once

#include "passes/apply_rule.h"
#include "passes/value_ranges.h"

namespace stretto {

// Operations with an empty operand or result, apart from those that may keep them.
bool touches_empty_array(const Instruction& instruction);
Replacement simplify_empty(Builder& builder, const Instruction& instruction);

// Element-wise operations.
Value simplify_arithmetic(Builder& builder, const Instruction& instruction, ValueRanges& ranges);
// A sum of arrays that are zero wherever the other is not, as the gradient of a split is.
Value simplify_sum_of_pads(Builder& builder, const Instruction& sum);

// constant, iota, broadcast, reshape, transpose and reverse.
Value simplify_view(Builder& builder, const Instruction& instruction);
// slice, pad and concatenate.
Value simplify_slicing(Builder& builder, const Instruction& instruction);
// dynamic-slice, dynamic-update-slice, gather and scatter.
Replacement simplify_indexing(Builder& builder, const Instruction& instruction);
// reduce, cumulative and dot.
Replacement simplify_reduction(Builder& builder, const Instruction& instruction);
// while and conditional, but not what is inside them.
Replacement simplify_control(Builder& builder, const Instruction& instruction);
// Collectives among single devices, or on empty arrays.
Replacement simplify_collective(Builder& builder, const Instruction& collective);

// Small operations on constants, by the interpreter.
Replacement fold_constants(Builder& builder, const Instruction& instruction);

}  // namespace stretto
