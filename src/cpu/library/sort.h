#pragma once

#include "cpu/library/routine.h"

namespace stretto::cpu {

// True of a sort or top-k whose rows' positions fit in 31 bits.
bool has_sort(const Instruction& instruction);

// For a sort or a top-k. A comparator that `sort_keys` does not know, or a NaN under a plain comparison, is left to
// the interpreter's merge sort, which allocates.
std::unique_ptr<Routine> make_sort(const Instruction& instruction, const std::vector<View>& arrays,
                                   const Machine& machine);

}  // namespace stretto::cpu
