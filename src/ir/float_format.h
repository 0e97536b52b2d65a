// How each floating-point type lays out its bits, and conversion to and from double on the host.
#pragma once

#include "ir/element_type.h"

namespace stretto {

struct FloatFormat {
  enum class Specials : uint8_t {
    kIeee,             // the top exponent holds infinity and NaNs
    kAllOnesNan,       // no infinity; NaN has every exponent and mantissa bit set
    kNegativeZeroNan,  // no infinity and no -0, whose bits are the one NaN
    kNone,             // every value is finite
    kUnsignedNan,      // powers of two alone, with no sign, zero or subnormals; all ones is NaN
  };

  int exponent_bits = 0;
  int mantissa_bits = 0;
  int bias = 0;
  Specials specials = Specials::kIeee;

  bool has_infinity() const { return specials == Specials::kIeee; }
  bool has_nan() const { return specials != Specials::kNone; }
  bool has_sign() const { return specials != Specials::kUnsignedNan; }
  uint64_t sign_bit() const { return has_sign() ? uint64_t{1} << (exponent_bits + mantissa_bits) : 0; }
  uint64_t max_finite_bits() const;
  // The positive quiet NaN. A type without one gives -0, as ml_dtypes does.
  uint64_t nan_bits() const;
  // What a positive number beyond the largest finite one becomes: infinity, or else NaN, or else that largest.
  uint64_t overflow_bits() const;
};

// `type` is any real floating-point type.
FloatFormat float_format(ElementType type);

// Neither depends on the thread's subnormal mode. Encoding rounds to nearest, ties to even, and drops a NaN's payload.
uint64_t encode_float(double value, ElementType type);
double decode_float(uint64_t bits, ElementType type);

}  // namespace stretto
