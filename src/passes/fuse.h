#pragma once

#include "passes/planes.h"

namespace stretto {

// What a back end needs to know and cannot read from the fused graph.
struct FusionNotes {
  std::unordered_map<const Computation*, int64_t> trip_counts;  // by a loop's body, where known
  Planes planes;
};

// Fuses the entry and every loop and branch in it, first for the library and then for generated code.
void fuse(Computation& entry, const std::function<bool(const Instruction&)>& has_routine, FusionNotes& notes);

}  // namespace stretto
