// Makes, shows and compares the arrays that a program takes and gives. All NaNs count as equal.
#pragma once

#include <string>

#include "ir/literal.h"

namespace stretto::cli {

// Floats lie between -1 and 1. Integers run from 0 to 15, so that they make sense as indices and as trip counts.
Literal random_array(const Shape& shape, uint64_t seed);

// Its shape, its first values, and a hash of all its bits.
std::string summarise(const Literal& array);

// Empty if they are equal.
std::string describe_difference(const Literal& actual, const Literal& expected);

}  // namespace stretto::cli
