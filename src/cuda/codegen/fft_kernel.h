// A kernel that takes lines of an array through steps of a Fourier transform, in shared memory.
#pragma once

#include "cuda/codegen/numbers.h"
#include "passes/views.h"

namespace stretto::cuda {

// A line's neighbours in a step.
using Fetch = std::function<Number(Value* index)>;
using Put = std::function<void(Value* index, const Number& value)>;

// A pass of numerics/fft_plan.h, or with a radix of 1 a copy of `rest` elements.
struct FftStep {
  int radix = 1;
  int64_t rest = 1, sequences = 1;
  std::vector<Complex<double>> roots;
  int64_t first_twiddle = 0;  // in the table
  // If set, these stand between the step and the line. Only the first pass of all may have the one, and the last the
  // other. They are given the table of constants.
  std::function<Number(GpuEmitter&, const Fetch& table, const Fetch& line, Value* index)> read;
  std::function<void(GpuEmitter&, const Fetch& table, const Put& line, Value* index, const Number& value)> write;

  int64_t length() const { return radix * rest * sequences; }
};

// Seen as complex numbers. If it is real they have no imaginary parts, or else are pairs of neighbours.
struct FftArray {
  int array = 0;
  Shape shape;
  Strides strides;
  bool is_paired = false;
};

// The most elements, of a complex type, that a block can hold.
int64_t fft_tile_capacity(ElementType type);
// With no more than this, a block takes enough lines side by side to fill whole sectors of memory.
constexpr int64_t kMostStridedFftLength = 512;

// The steps are either all that the lines take, or neighbouring passes of which a block takes independent parts.
KernelLaunch fft_kernel(std::vector<FftStep> steps, bool takes_whole_lines, int64_t dim, const FftArray& source,
                        const FftArray& target, const Literal& table);

}  // namespace stretto::cuda
