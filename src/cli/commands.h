// What the `stretto` command does, once its arguments are read.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/flags.h"

namespace stretto::cli {

struct Request {
  Flags flags;
  std::string file;
  std::vector<std::string> inputs;
  std::string output_directory;
  std::optional<std::string> target;
  uint64_t seed = 0;
  int repeats = 0;
  bool check = false;
  bool profile = false;
  bool metadata = false;
};

// Returns false if a check was asked for, and failed.
bool run_program(const Request& request);
void show_compiled(const Request& request);

}  // namespace stretto::cli
