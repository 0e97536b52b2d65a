#pragma once

#include <CLI/App.hpp>

#include "base/flags.h"

namespace stretto::cli {

// Lets `command` take every flag of the table, which then overrides the environment's.
void add_flag_options(CLI::App& command, Flags& flags);

// The flags that were given anywhere, as STRETTO_FLAGS would give them.
std::string given_flags_text(const Flags& flags);

}  // namespace stretto::cli
