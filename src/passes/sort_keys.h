// A sort whose comparator computes keys from its elements is given those keys as further operands, computed once for
// each element. Back ends can then sort by their bits.
#pragma once

#include "passes/apply_rule.h"

namespace stretto {

// Nothing if `sort` has no keys, or has them as operands already.
Replacement hoist_sort_keys(Builder& builder, const Instruction& sort);

}  // namespace stretto
