// An epilogue is element-wise work on the results of a dot or convolution, which its kernel does before it stores them.
// It may read other arrays, and have several results. Both passes work on the fusions of `fuse_routines`.
#pragma once

#include "ir/graph.h"

namespace stretto {

// Takes in a conversion to a narrower type that is the only reader. Left to loop fusion, it would be repeated in each
// of its consumers, and the wide sums would be stored.
void absorb_conversions(Computation& computation);

// Takes in the loop fusion that is the first reader, if each of its elements needs just one of the sums.
void fuse_epilogues(Computation& computation);

}  // namespace stretto
