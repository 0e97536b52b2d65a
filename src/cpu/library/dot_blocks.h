// Runs a contraction block by block: packs, calls the microkernels, and adds the leaves by the tree.
#pragma once

#include "cpu/library/dot_choice.h"
#include "cpu/library/routine.h"

namespace stretto::cpu {

// Its arrays are the left, the right and the result. `choice` is one made for this contraction and machine.
std::unique_ptr<Routine> make_contraction(const Contraction& contraction, const DotChoice& choice,
                                          const Machine& machine);

}  // namespace stretto::cpu
