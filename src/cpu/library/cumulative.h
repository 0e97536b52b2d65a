#pragma once

#include "cpu/library/routine.h"

namespace stretto::cpu {

// True of add, multiply, maximum and minimum, on floats and integers of 32 and 64 bits.
bool has_cumulative(const Instruction& instruction);

std::unique_ptr<Routine> make_cumulative(const Instruction& instruction, const std::vector<View>& arrays,
                                         const Machine& machine);

}  // namespace stretto::cpu
