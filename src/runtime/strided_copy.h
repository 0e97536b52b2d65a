#pragma once

#include <cstddef>

#include "base/integers.h"

namespace stretto {

// Copies an array whose elements have `width` bytes. Strides are in bytes, and may be negative or zero.
void copy_strided(const Dims& dims, int width, const std::byte* source, const Dims& source_strides, std::byte* target,
                  const Dims& target_strides);

}  // namespace stretto
