// Edits that the passes of this folder share. None merges equal instructions, since the barriers that kept a
// checkpoint's recomputation apart from the first computation are gone by now.
#pragma once

#include "ir/instruction_kinds.h"
#include "passes/apply_rule.h"

namespace stretto::overlap {

// Offers each instruction to `rule` once, in order, and drops what is then dead. Returns whether any was replaced.
bool replace_instructions(Computation& computation, const Rule& rule);

// Appends copies of the instructions of `source` that `wanted` need, and returns those of `wanted`. `copies` is by id
// in `source`: it must hold the parameters that are needed, and what it holds is not copied again.
Values copy_needed(Computation& target, const Computation& source, const Values& wanted, Values& copies);

// Of all its results.
int64_t result_bytes(const Instruction& instruction);
// Bodies of loops and conditionals included.
int64_t count_instructions(const Computation& computation);

}  // namespace stretto::overlap
