#pragma once

#include "passes/views.h"

namespace stretto {

// Wraps each operation that the back end's library is to run in a fusion, together with the transposes, slices and
// reshapes around it that strides can stand for.
void fuse_routines(Computation& computation, const std::function<bool(const Instruction&)>& has_routine);

// The operation of such a fusion's body. What comes before it, and a transpose after it, are views.
const Instruction& routine_operation(const Computation& body);

// Where the elements of each of the operation's operands, and then of its results, lie in the fusion's array of the
// same number.
std::vector<Strides> routine_strides(const Computation& body);

}  // namespace stretto
