// Checks everything that `graph.h` and `attributes.h` promise. A fault throws INVALID_ARGUMENT.
#pragma once

#include "ir/graph.h"

namespace stretto {

void verify(const Module& module);
void verify(const Computation& computation);
// One instruction and the signatures of its bodies, without looking inside them.
void verify_shape(const Instruction& instruction);

// Whether an operation's bodies work on scalars, as a reduce's does.
bool has_scalar_bodies(Opcode opcode);
// The first instruction that such a body may not hold, or null.
const Instruction* first_non_scalar(const Computation& body);

}  // namespace stretto
