// Between an element's form in memory and the form in which it is computed. `convert` is in elementwise.h.
#pragma once

#include "numerics/elementwise.h"

namespace stretto {

// Exactly: a narrow float as an f32, and a signed integer of under 8 bits as an i8. All else stays as it is.
Scalar widen(Scalar stored, ElementType type);

// What is known of an f32 that is to be narrowed, which saves work for bf16.
enum class Known : uint8_t {
  kNothing,
  kShortNan,  // a NaN is an operand's or the machine's default one, so it fits
  kExact,     // the value fits
};

// The way back, which rounds a float to nearest and wraps an integer.
Scalar narrow(Scalar value, ElementType type, Known known = Known::kNothing);

}  // namespace stretto
