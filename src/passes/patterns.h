// Small things that many rules look for or build.
#pragma once

#include "passes/apply_rule.h"

namespace stretto {

// The one-element constant that fills `value`, or null.
const Literal* splat_of(const Instruction* value);
// Its value, if it is an integer or a boolean. A u64 gives its bits.
std::optional<int64_t> integer_splat_of(const Instruction* value);
// Its value, if it is a real float.
std::optional<double> float_splat_of(const Instruction* value);
// Whether it is full of `number`, a small whole one. Zero means +0.
bool is_splat_of(const Instruction* value, int number);

// The dimension along which `value` counts up from 0, if it is an iota or a broadcast of one.
std::optional<int64_t> iota_dim_of(const Instruction* value);

inline bool is_empty(const Shape& shape) { return !shape.is_tuple() && shape.elements() == 0; }
inline bool has_unit_dim(const Shape& shape) { return contains(shape.dims, 1); }
// The dimension numbers whose extent is not 1.
Dims wide_dims(const Shape& shape);
// For those of `dims` that are in `kept`, their positions there.
Dims renumbered(const Dims& dims, const Dims& kept);

// The clamped starts of a window, if all are constants or have no room to vary.
std::optional<Dims> constant_starts(const Values& starts, const Dims& extents, const Dims& sizes);

// `value` without its dimensions of extent 1.
Value squeeze(Builder& builder, Value value);
// An array full of `number`, cut to the width of its integer type.
Value full_of_integer(Builder& builder, const Shape& shape, int64_t number);
// The operation of `model` on other operands. Its result has the dimensions `dims`.
Value repeat_on(Builder& builder, const Instruction& model, Values operands, Dims dims);
// The operation of `model`, with copies of its bodies, on other operands and with other attributes. Returns its
// results.
Values remake(Builder& builder, const Instruction& model, Values operands, Attributes attributes);
// A body on scalars, applied to each element of arrays of equal dimensions.
Values map_body(Builder& builder, const Computation& body, const Values& arguments);

// Appends an operand to a loop and a parameter to both its bodies, and returns the parameter of the second.
// The caller gives that body the next value as a further result, and sees to the loop's shape.
Value add_state(Instruction& loop, Value initial);
// For after instructions have been made to read parameters that were added later.
void put_parameters_first(Computation& body);

}  // namespace stretto
