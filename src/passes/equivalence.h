// When two instructions compute the same function of their operands.
#pragma once

#include "ir/graph.h"

namespace stretto {

// Compares all but the operands, names and origins. Bodies are compared instruction by instruction.
bool same_operation(const Instruction& a, const Instruction& b);
// Equal wherever `same_operation` holds.
uint64_t operation_hash(const Instruction& instruction);

// Whether swapping the two operands keeps every bit, a NaN's payload aside.
bool is_commutative(const Instruction& instruction);

}  // namespace stretto
