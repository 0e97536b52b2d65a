// A differentiated loop that reads a few elements of an array on each trip adds, on each trip, a whole array of zeros
// with those few filled in. This pass updates only those elements of the sum.
//
// Adding +0 to the others would turn -0 into +0, so either the sum is known to hold no -0, or the loop tracks
// the few places where one can be.
#pragma once

#include "ir/graph.h"

namespace stretto {

// Treats the loops at every depth. Returns whether anything changed.
bool accumulate_in_place(Computation& computation);

}  // namespace stretto
