// Narrows loops, conditionals and sorts to the results that are read, and to the operands that those need. A value that
// a loop or conditional only hands on is read from before it instead. Their bodies are not searched for more.
#pragma once

#include "ir/graph.h"

namespace stretto {

// Returns whether anything changed.
bool remove_dead_results(Computation& computation);

}  // namespace stretto
