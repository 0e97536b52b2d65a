#pragma once

#include "ir/graph.h"

namespace stretto {

// Tensor cores fetch a convolution's narrow operands 16 bytes at a time, which a window's shifts rule out along a
// spatial dimension. So an operand that has such a dimension last, as in NCHW, is first copied with its features last.
void store_features_last(Computation& computation);

}  // namespace stretto
