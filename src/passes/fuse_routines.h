#pragma once

#include "ir/graph.h"

namespace stretto {

// Wraps each operation that the back end's library is to run in a fusion, together with the transposes, slices and
// reshapes around it that strides can stand for.
void fuse_routines(Computation& computation, const std::function<bool(const Instruction&)>& has_routine);

// The operation of such a fusion's body. What comes before it, and a transpose after it, are views.
const Instruction& routine_operation(const Computation& body);

}  // namespace stretto
