// For f32, f64, c64 and c128. Narrower floats are to be converted around them.
#pragma once

#include "cpu/library/routine.h"

namespace stretto::cpu {

std::unique_ptr<Routine> make_cholesky(const Instruction& instruction, const std::vector<View>& arrays,
                                       const Machine& machine);

std::unique_ptr<Routine> make_triangular_solve(const Instruction& instruction, const std::vector<View>& arrays,
                                               const Machine& machine);

}  // namespace stretto::cpu
