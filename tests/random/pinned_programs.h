// The programs whose results' hashes pin the numerics version. Neither they nor their arguments may ever change.
#pragma once

#include "random/program.h"

namespace stretto::random {

// One for each math function and each kind of sum, named after it.
std::vector<Program> pinned_programs();

// Arguments for `computation`: finite, and with full mantissas, which show the order of a sum.
std::vector<Literal> pinned_arguments(const Computation& computation, uint64_t seed);

}  // namespace stretto::random
