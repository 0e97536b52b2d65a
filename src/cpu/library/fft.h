#pragma once

#include "cpu/library/routine.h"

namespace stretto::cpu {

std::unique_ptr<Routine> make_fft(const Instruction& instruction, const std::vector<View>& arrays,
                                  const Machine& machine);

}  // namespace stretto::cpu
