#pragma once

#include "ir/graph.h"

namespace stretto {

// Moves the work on large constants, which the interpreter would be slow to fold, into a computation that takes nothing
// and need run only once. Its results become further parameters of `entry`. What would take much more memory than the
// constants it is made from stays. Returns null if there is no such work.
std::unique_ptr<Computation> split_off_prologue(Computation& entry);

// Turns those parameters into constants that hold the prologue's results.
void bind_prologue(Computation& entry, const std::vector<Literal>& results);

}  // namespace stretto
