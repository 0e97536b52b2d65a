// `stretto flags`.
#pragma once

#include <string>

#include "base/flags.h"

namespace stretto::cli {

// A line for each flag, with its value and where that came from.
std::string flags_as_table(const Flags& flags);
std::string flags_as_json(const Flags& flags);
// The tables of docs/flags.md.
std::string flags_as_markdown();

}  // namespace stretto::cli
