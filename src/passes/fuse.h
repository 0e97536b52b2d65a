#pragma once

#include "passes/planes.h"

namespace stretto {

// What flags can keep from fusing.
struct FusionLimits {
  bool fuses_reduces = true;  // with their consumers
  bool fuses_dots = true;     // with any other arithmetic
  // Whether the back end's dots and convolutions can have epilogues. They then take their conversions in any case.
  bool has_epilogues = false;

  // Whether the instruction, or one in this fusion, must be a kernel that stores its result.
  bool isolates(const Instruction& instruction) const;
};

// What a back end needs to know and cannot read from the fused graph.
struct FusionNotes {
  std::unordered_map<const Computation*, int64_t> trip_counts;  // by a loop's body, where known
  Planes planes;
  FusionLimits limits;  // given to `fuse`, and binding on the back end too
};

// Fuses the entry and every loop and branch in it, first for the library and then for generated code.
void fuse(Computation& entry, const std::function<bool(const Instruction&)>& has_routine, FusionNotes& notes);

}  // namespace stretto
