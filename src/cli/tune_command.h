// `stretto tune`: tunes programs ahead of time, and looks after the stores of results.
#pragma once

#include "base/flags.h"

namespace CLI {
class App;
}

namespace stretto::cli {

// `status` becomes 1 if `misses` finds any.
void add_tune_command(CLI::App& app, Flags& flags, int& status);

}  // namespace stretto::cli
