// Operations that change an array where it lies.
#pragma once

#include "ir/graph.h"

namespace stretto {

// How many leading operands become its results in place.
size_t updated_operand_count(const Instruction& instruction);

// Gives each such operation a fill of its own to start from, which is cheaper than a copy of a shared one.
void separate_fills(Computation& computation);

// For each result of a fused conditional: the parameter that some branch hands on or updates to make it, or -1.
Dims branch_donors(const Instruction& conditional);

}  // namespace stretto
