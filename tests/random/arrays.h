// Random types, shapes and contents.
#pragma once

#include "ir/literal.h"
#include "random/random.h"

namespace stretto::random {

// Any array type; the common ones most often.
ElementType random_type(Random& random);

// From 1 to `most`, and often next to a vector width, a leaf's length or a power of two.
int64_t random_extent(Random& random, int64_t most);
// Dimensions that hold at most `elements`, and often not far fewer.
Dims random_dims(Random& random, int64_t rank, int64_t elements);

struct Contents {
  bool may_be_special = false;  // NaN, infinity, -0, subnormals, and the ends of an integer's range
  double scale = 1;             // of floats
  int64_t index_limit = 0;      // if positive, integers are mostly below it and not negative
};

Literal random_literal(Random& random, const Shape& shape, const Contents& contents);

}  // namespace stretto::random
