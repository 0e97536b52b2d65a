#pragma once

#include "ir/graph.h"

namespace stretto::tune {

// Throws UNIMPLEMENTED at the first instruction that has no deterministic form. Stretto's own kernels all have one, so
// that is a custom call whose target is registered as non-deterministic.
void require_determinism(const Computation& computation);

}  // namespace stretto::tune
