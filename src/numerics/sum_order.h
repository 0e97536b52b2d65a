// The one order in which terms are combined.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace stretto {

// More terms than this are the sum of their first half, rounded up, plus the sum of the rest.
constexpr int64_t kLeafTerms = 256;
// In a reduction's leaf, term i joins lane i mod 16. Then lane i takes in lane i + 8, then i + 4, i + 2 and i + 1.
constexpr int64_t kLeafLanes = 16;
// A bf16 dot's leaf adds, per block of this many terms, the chain of even terms plus the chain of odd ones.
constexpr int64_t kBf16DotBlock = 32;
// A cumulative operation runs left to right within blocks of this many terms.
constexpr int64_t kCumulativeBlock = 256;

constexpr int64_t first_half(int64_t terms) { return (terms + 1) / 2; }

// The tree over `terms`, made perfect: a power-of-two number of leaves that add in adjacent pairs. Leaf i is
// [bounds[i], bounds[i + 1]). Where one branch ends a level early, its leaf is followed by an empty one.
Dims leaf_bounds(int64_t terms);
// The levels of that tree below its root, and the bounds of its subtrees at one of them.
int tree_depth(int64_t terms);
Dims subtree_bounds(int64_t terms, int level);

// The operation, if `body` is just add, multiply, maximum, minimum, and, or or xor of its two parameters.
// Sums and products of floats follow the tree, sums of complex numbers too, and narrow floats are carried in f32.
// The others in that list are exact in any order, apart from complex products, maxima and minima, which are not
// reported. All that is not reported folds left to right, starting from the initial value.
std::optional<Opcode> tree_combiner(const Computation& body);

// The type in which `combiner` carries its running value.
ElementType accumulator_type(Opcode combiner, ElementType type);

}  // namespace stretto
