// Gives every array of a module a placement, from those that the user gave. Shardings spread in both directions along
// the factors of operations, and through loops, conditionals and manual computations. Inside a manual computation a
// placement names only the free axes.
#pragma once

#include <unordered_map>

#include "spmd/mesh.h"

namespace stretto::spmd {

struct Placements {
  std::vector<Placement> distinct;
  std::unordered_map<const Instruction*, std::vector<int>> by_instruction;  // for each result, its place in `distinct`
  // Of the module. They cut evenly, along whole axes of the mesh, unless the user said otherwise.
  std::vector<Placement> parameters, results;

  const Placement& of(const Instruction& instruction, int64_t result = 0) const {
    return distinct[by_instruction.at(&instruction)[result]];
  }
};

Placements propagate(const Module& module, const Mesh& mesh, bool free_random_bits);

}  // namespace stretto::spmd
