// Rewrites what back ends do not implement in terms of what they do, with the same bits. Afterwards:
// - there is no rng-bit-generator, select-and-scatter or opt-barrier;
// - an argmax or argmin is two plain reductions;
// - dots and convolutions are f32, f64, s32 or s64 throughout, or take bf16 to f32 or s8 to s32;
// - a sort that compares keys has them as operands, and matrices are factored and solved in 32 bits or more;
// - cumulative operations add, multiply or take the maximum or minimum of real numbers of 32 or 64 bits.
#pragma once

#include "ir/graph.h"

namespace stretto {

// Takes a simplified module and leaves it so. Do not simplify it again: with the barriers gone, that would merge what
// `jax.checkpoint` means to compute twice.
void expand(Module& module);

// The same, but dots and convolutions may also take f16 to f32, and those in TF32 are marked (passes/mark_tf32.h).
void expand_for_tensor_cores(Module& module);

// Their last step, by itself.
void remove_barriers(Module& module);

}  // namespace stretto
