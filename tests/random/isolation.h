// Checks in a child process, so that a crash or a hang is one more fault.
#pragma once

#include <functional>
#include <string>

namespace stretto::random {

struct Fault {
  int number;
  std::string text;
};

// The first number from `first` up to `end` for which `check` says what is wrong, or else `end` with no text.
// The caller must never have started a thread, as compiling does.
Fault first_fault(int first, int end, int timeout_seconds, const std::function<std::string(int)>& check);

}  // namespace stretto::random
