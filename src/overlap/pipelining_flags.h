// Which collectives of a loop are pipelined, by the flags and the search.
#pragma once

#include "overlap/editing.h"
#include "overlap/policy.h"

namespace stretto::overlap {

// What the most specific flag that is given says about pipelining this collective.
std::optional<bool> pipelining_flag(const Instruction& collective, const Policy& policy);
bool has_pipelining_flags(const Flags& flags);

// Of the collectives that can move, most pressing first: those that a flag demands, and as many of those without a
// flag as the search answers to `question`.
Values choose_pipelined(const Values& movable, const std::string& question, Policy& policy);

}  // namespace stretto::overlap
