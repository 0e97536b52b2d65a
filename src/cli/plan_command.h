#pragma once

#include <CLI/App.hpp>

#include "base/flags.h"

namespace stretto::cli {

// Adds `stretto plan`. `flags` must outlive the parsing.
void add_plan_command(CLI::App& app, Flags& flags);

}  // namespace stretto::cli
