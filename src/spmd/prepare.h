// Rewrites that let shardings propagate as they should, and change no result:
//   - Each use of an array that is made from scalars and constants gets a copy of its own, so that a shared mask or
//     array of zeros does not tie its users' shardings together.
//   - An argmax becomes plain reductions, which can be split across devices where a fold over pairs cannot.
#pragma once

#include "ir/graph.h"

namespace stretto::spmd {

void prepare(Computation& entry);

}  // namespace stretto::spmd
