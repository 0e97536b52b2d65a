// Makes a program smaller and more regular without changing a bit of its results: it merges common subexpressions,
// folds small constants, applies the exact identities of `simplify_rules.h`, drops dead code and dead loop state,
// hoists invariants out of loops, and makes their sparse sums work in place. Afterwards, only parameters, constants,
// loops, conditionals, custom calls, transfers and barriers touch empty arrays.
//
// Bodies on scalars are left as written, since their form decides the order of a sum.
#pragma once

#include "ir/graph.h"

namespace stretto {

// Constants fold in the caller's floating-point mode.
void simplify(Module& module);

}  // namespace stretto
