// A report for the terminal, and for programs.
#pragma once

#include "plan/plan.h"

namespace stretto::plan {

// Control characters in the module's names are escaped.
std::string to_text(const Report& report);

// One object.
std::string to_json(const Report& report);

// The flags that a search chose, between spaces: those for XLA_FLAGS, or those that only Stretto knows.
std::string chosen_flags(const Search& search, bool known_to_jaxlib);

}  // namespace stretto::plan
