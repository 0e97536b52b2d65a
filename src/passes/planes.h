#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace stretto {

// By fusion, where it has any: a count for each operand and then each result. Element i of that array lies in plane
// i mod count, at i / count.
using Planes = std::unordered_map<const Instruction*, Dims>;

// Vectors cannot run along the last dimension of an N x 3 array, and along N they would have to shuffle. So where only
// generated loops write and read such an array, it is stored as 3 planes of N.
void choose_planes(const Computation& fused, Planes& chosen);

}  // namespace stretto
