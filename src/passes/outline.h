#pragma once

#include "ir/graph.h"

namespace stretto {

// What becomes one fusion: its outputs, and all that they need back to stored values.
struct FusionGroup {
  Fusion::Kind kind = Fusion::Kind::kLoop;
  std::vector<Instruction*> outputs;  // in the computation's order
  // This many leading operands of the only output are read from memory, as those updated in place must be. They
  // become the first parameters, which nothing else in the fusion reads.
  size_t stored_operands = 0;
};

// Replaces each group by a fusion instruction. An instruction for which `inlined` holds, by id, is copied into each
// fusion that reads it, whether or not it is some group's output. The groups must form no cycle.
void outline(Computation& computation, const std::vector<FusionGroup>& groups, const std::vector<bool>& inlined);

}  // namespace stretto
