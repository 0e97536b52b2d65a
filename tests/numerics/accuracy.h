// Measures the math functions against the C library's, in a wider type.
#pragma once

#include <span>

#include "numerics/float_mode.h"
#include "numerics/operation.h"

namespace stretto {

struct MathFunction {
  Opcode opcode;
  double (*for_f32)(double, double);
  long double (*for_f64)(long double, long double);
};

std::span<const MathFunction> math_functions();

// A wrong NaN, infinity or sign of zero is an infinite error.
struct WorstCase {
  double ulps = 0;
  double x = 0, y = 0;
};

// Special values, and `count` seeded ones: of every size, near the places where methods change, and near multiples
// of pi / 2. When flushing, cases with a subnormal operand or result are left out.
WorstCase sample_error(const MathFunction& function, ElementType type, Subnormals subnormals, int64_t count);
// Every `stride`th f32, for a function of one argument.
WorstCase sweep_f32_error(const MathFunction& function, uint32_t stride);

}  // namespace stretto
