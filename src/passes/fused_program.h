#pragma once

#include "passes/fuse.h"

namespace stretto {

// What the passes hand to a back end.
struct FusedProgram {
  Module module;
  std::unique_ptr<Computation> prologue;  // as in passes/prologue.h, or null
  FusionNotes notes;
};

}  // namespace stretto
