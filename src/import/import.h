// Reads the programs that JAX sends: MLIR bytecode in the VHLO and Shardy dialects, for one device.
#pragma once

#include <string_view>

#include "ir/graph.h"

namespace stretto {

// What `main` says about one of its parameters or results, besides its shape.
struct Annotations {
  std::string memory_kind;  // empty if it names none
  std::string layout_mode;  // empty, `default`, `auto`, or minor to major as in {1,0}
  bool is_donated = false;  // whether or not a result takes over its memory
};

struct Signature {
  std::vector<Annotations> parameters, results;
};

bool is_bytecode(std::string_view bytes);

// The module is verified, holds no dead code, and does not refer to `bytes`. Damaged input throws INVALID_ARGUMENT.
// An unsupported operation or type throws UNIMPLEMENTED, naming it and the user's source line.
Module import_bytecode(std::string_view bytes, Signature* signature = nullptr);

}  // namespace stretto
