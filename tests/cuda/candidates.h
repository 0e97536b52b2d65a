#pragma once

#include <set>

#include "cuda/kernel_harness.h"

namespace stretto::cuda {

struct CandidateSweep {
  Target target = kExactTarget;
  int mixtures = 2;        // of random settings, for each fusion
  bool tries_each = true;  // of every knob's alternatives, with the other knobs at their defaults
  uint64_t seed = 0;

  std::set<std::string> tried;  // as name=value
};

// Where some candidate for some fusion differs from the interpreter in any bit, or nothing. Candidates whose
// signatures are equal must also have equal code.
std::string fault_of_candidates(Module module, const std::vector<Literal>& arguments, CandidateSweep& sweep);

}  // namespace stretto::cuda
