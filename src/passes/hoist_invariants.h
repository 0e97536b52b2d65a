// Moves work that is the same on every trip out of loops. Its results enter as further state, which the body hands on
// unchanged. What costs less to compute in place than to load stays inside: constants, iotas, broadcasts, reshapes,
// and masks made from them.
#pragma once

#include "ir/graph.h"

namespace stretto {

// Of the parameters that stand for hoisted work.
constexpr std::string_view kHoistedName = "hoisted";

// Treats the loops at every depth, innermost first, and drops the state that is then unread.
// Returns whether anything moved.
bool hoist_invariants(Computation& computation);

}  // namespace stretto
