// Picks a contraction's tiling by a rough count of cycles.
#pragma once

#include "cpu/library/dot_tiling.h"

namespace stretto::cpu {

struct DotChoice {
  const Microkernels* kernels;
  DotTiling tiling;
  double cycles;  // on one thread
};

// Every sensible way to run a simplified contraction on one thread: one for each form, orientation, packing and tile.
std::vector<DotChoice> dot_choices(const Contraction& contraction, const Microkernels& kernels, const Machine& machine);

// The same for operands of `type`, with each width of vector that the machine has.
std::vector<DotChoice> dot_choices(const Contraction& contraction, ElementType type, const Machine& machine);

// Cuts blocks smaller, and the terms into subtrees, as far as that helps the machine's threads.
DotChoice split_for_threads(const Contraction& contraction, DotChoice choice, const Machine& machine);

// The quickest of `dot_choices` for operands of `type`, split for the threads.
DotChoice choose_dot(const Contraction& contraction, ElementType type, const Machine& machine);

// How many threads so much work repays.
int64_t useful_threads(double cycles, const Machine& machine);

}  // namespace stretto::cpu
