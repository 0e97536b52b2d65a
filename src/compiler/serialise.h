// A compiled program as bytes. They hold its source, since the pipeline is deterministic and quick, and its machine
// code, which is what takes the time. Loading compiles the source again, with that code if it suits.
#pragma once

#include <cstdint>

#include "base/flags.h"

namespace stretto {

// Views of memory that is held elsewhere.
struct StoredProgram {
  std::string_view source;
  std::string_view options;  // the front door's own
  std::string_view target;   // what `code` is for
  std::string_view code;     // from Executable::stored_code
};

// The build, the numerics, the machine and the flags: everything besides the program that decides its code.
std::string describe_target(const Flags& flags);

std::string serialise(const StoredProgram& program);
// The result points into `bytes`. Throws INVALID_ARGUMENT if they are damaged or of another format.
StoredProgram deserialise(std::string_view bytes);

// Finds accidents, not attacks.
uint64_t checksum(std::string_view bytes);

}  // namespace stretto
