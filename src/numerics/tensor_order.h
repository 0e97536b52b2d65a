// The order of a sum on a GPU's tensor cores: a perfect tree, whose leaves go from their first term to their last. They
// are long, since joining two costs a trip through memory, but they let many blocks share a long sum.
#pragma once

#include <bit>

#include "base/integers.h"

namespace stretto {

constexpr int64_t kTensorLeafTerms = 4096;
// A first half is rounded up to a multiple of this.
constexpr int64_t kTensorGrain = 128;

constexpr int tensor_tree_depth(int64_t terms) {
  return terms > kTensorLeafTerms ? 1 + tensor_tree_depth(ceil_div(terms, 2)) : 0;
}

// Whether that many equal parts of the terms are subtrees.
constexpr bool are_tensor_subtrees(int64_t terms, int64_t parts) {
  return std::has_single_bit<uint64_t>(parts) && parts <= int64_t{1} << tensor_tree_depth(terms) &&
         terms % (parts * kTensorGrain) == 0;
}

}  // namespace stretto
