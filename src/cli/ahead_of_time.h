// Compiles for a GPU that need not be here, and writes what would run on it.
#pragma once

#include "cli/commands.h"
#include "runtime/executable.h"

namespace stretto::cli {

struct Compiled {
  std::unique_ptr<Executable> executable;
  std::vector<std::string> remarks;  // on its tuning and its files
};

// For the request's target, or else for this machine's GPU. It writes the PTX and the launch plan to the output
// directory, if there is one.
Compiled compile_ahead_of_time(const Request& request, Module module);

}  // namespace stretto::cli
