#pragma once

#include "cpu/library/dot_tiling.h"
#include "cpu/library/routine.h"

namespace stretto::cpu {

// Whether dots and convolutions take these types: f32, f64 and integers of 32 and 64 bits to themselves, bf16 to f32,
// and s8 to s32.
bool multiplies_types(ElementType operand, ElementType result);

// `arrays` describes the left, the right and the result.
Contraction dot_contraction(const DotDims& dims, const std::vector<View>& arrays);

std::unique_ptr<Routine> make_dot(const Instruction& dot, const std::vector<View>& arrays, const Machine& machine,
                                  const Knobs& knobs = {});

}  // namespace stretto::cpu
