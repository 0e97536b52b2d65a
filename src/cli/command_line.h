// The `stretto` command. It lives in the plugin's library, so that the package holds one copy of the compiler.
#pragma once

namespace stretto::cli {

// Writes to the standard output and error, and returns the exit status. Never throws.
int run_command_line(int argc, const char* const* argv);

}  // namespace stretto::cli
