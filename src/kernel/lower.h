#pragma once

#include <memory>
#include <set>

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
// nest adds up: as many as suit the threads, or else `subtrees`, a power of two up to the tree's leaves. `planes` is
// empty, or as in passes/planes.h.
Kernel lower_fusion(const Instruction& fusion, const Dims& planes, int threads, std::optional<int64_t> subtrees = {});

// The lengths of the parts that subtrees with these bounds have, `depth` levels further down.
std::set<int64_t> leaf_lengths(const Dims& bounds, int depth);

}  // namespace stretto
