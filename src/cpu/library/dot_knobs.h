// What the tuner may change about a contraction.
#pragma once

#include "base/knobs.h"
#include "cpu/library/dot_pairs.h"

namespace stretto::cpu {

// Starts from `usual`, the result of `choose_dot`. The knobs are `kernel` (the form, loop order, register tile and
// packing), `blocks` and `split` (among threads).
DotChoice adjust_dot(const Contraction& contraction, ElementType type, const DotChoice& usual, const Machine& machine,
                     const Knobs& knobs);

// The knob is `blocks`.
PairBlocking adjust_pair_blocking(const PairBlocking& usual, const Machine& machine, const Knobs& knobs);

}  // namespace stretto::cpu
