#pragma once

#include "ir/instruction_kinds.h"
#include "passes/views.h"

namespace stretto {

// Wraps each operation that the back end's library is to run in a fusion, together with the transposes, slices and
// reshapes around it that strides can stand for. With `takes_rounding`, a TF32 dot's fusion rounds its operands too.
void fuse_routines(Computation& computation, const std::function<bool(const Instruction&)>& has_routine,
                   bool takes_rounding = false);

// The operation of such a fusion's body. Before it come views and that rounding, and after it a transpose or an
// epilogue (passes/fuse_epilogues.h).
const Instruction& routine_operation(const Computation& body);

// Where the elements of each of the operation's operands, and then of its results, lie in the fusion's array of the
// same number. An epilogue must be no more than a conversion.
std::vector<Strides> routine_strides(const Computation& body);
// The same for one of the operation's operands, whatever the epilogue.
Strides operand_strides(const Instruction& operand);

}  // namespace stretto
