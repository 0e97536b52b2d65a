// Writes a program one operation at a time, with the interpreter's values, for other implementations to check.
#pragma once

#include "random/program.h"

namespace stretto::random {

// Each operation becomes NAME.NUMBER.hlo in `directory`, with its operands in .hlo.args and its results in
// .hlo.results. The operations of a loop's first trip, or of the branch taken, come before the loop or the conditional
// as a whole, and the whole program comes last.
void write_steps(const Program& program, const std::string& directory);

}  // namespace stretto::random
