// Finds a kernel's quickest settings by timing them, one knob after another.
#pragma once

#include "runtime/tunable.h"

namespace stretto::tune {

struct Measurement {
  Settings settings;  // empty, unless others are clearly better than the default
  double seconds = 0, default_seconds = 0;
  int candidates = 1;
};

// From `level` 2 arrays hold random numbers in place of zeros. From 3 outputs are reset before each candidate's first
// run, and from 4 they are then compared with the default's. At 4 a difference ends the search, and the default is
// kept; at 5 only that candidate is dropped.
Measurement search(const Tunable& kernel, int level);

}  // namespace stretto::tune
