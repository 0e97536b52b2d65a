// A convolution is a contraction whose axes overlap in the input: a step along the window is also a step along the
// image. Nothing is unfolded; the input is copied only if it has padding.
#pragma once

#include "cpu/library/routine.h"

namespace stretto::cpu {

// `arrays` describes the input, the kernel and the result. The types are those of `multiplies_types`.
std::unique_ptr<Routine> make_convolution(const Instruction& instruction, const std::vector<View>& arrays,
                                          const Machine& machine, const Knobs& knobs = {});

}  // namespace stretto::cpu
