#pragma once

#include <memory>

#include "ir/graph.h"
#include "kernel/nest.h"

namespace stretto {

// Arrays are numbered: the fusion's operands, its results, then the kernel's temporaries.
struct Kernel {
  std::vector<std::unique_ptr<Nest>> nests;  // run in order
  Dims temporary_bytes;
  // This many leading results must start as, and share the memory of, the operand of the same number.
  size_t updated_operands = 0;
};

// Turns a loop or unrolled fusion into nests. A long reduction with few results is cut into subtrees, which a second
// nest adds up. `planes` is empty, or as in passes/planes.h.
Kernel lower_fusion(const Instruction& fusion, const Dims& planes, int threads);

}  // namespace stretto
