#pragma once

#include "ir/graph.h"

namespace stretto {

// Runs a program that has no parameters.
using RunOnce = std::function<std::vector<Literal>(Module prologue)>;

// Moves the work on large constants, which the interpreter would be slow to fold, into a program of its own, and puts
// that program's results in its place. What would take much more memory than the constants it is made from stays.
void evaluate_prologue(Module& module, const RunOnce& run_once);

}  // namespace stretto
