// The dot of two long vectors. With one result there is nothing else to put in a vector's lanes, so leaves go there.
#pragma once

#include "cpu/library/dot_tiling.h"
#include "cpu/library/routine.h"

namespace stretto::cpu {

// Null unless the contraction has one result, and many adjacent terms of f32 or f64.
std::unique_ptr<Routine> make_vector_dot(const Contraction& contraction, ElementType type, const Machine& machine);

}  // namespace stretto::cpu
