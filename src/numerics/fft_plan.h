// The passes and constants of a Fourier transform along one dimension. They depend on its kind and length alone.
#pragma once

#include <vector>

#include "ir/attributes.h"
#include "numerics/lane_arithmetic.h"

namespace stretto {

// A length with a greater prime factor takes Bluestein's way.
constexpr int kMostFftRadix = 61;

// Cuts sequences of radix * rest elements into `radix` sequences of `rest`.
template <typename T>
struct FftPass {
  int radix = 0;
  int64_t rest = 0;
  std::vector<Complex<T>> roots;  // of unity, for an odd radix
  // Output k of butterfly p is multiplied by entry (k - 1) * rest + p. A vector may be read from any entry.
  std::vector<T> twiddle_re, twiddle_im;
};

template <typename T>
struct FftPlan {
  FftPlan(Fft::Kind kind, int64_t length);

  Fft::Kind kind;
  int64_t length;
  // Of the complex transform. A real one of even length pairs up its elements, and `untangling` parts them again.
  int64_t complex_length;
  std::vector<Complex<T>> untangling;
  // Of the passes. If it is greater, they compute a convolution with the chirp, whose spectrum is the filter.
  int64_t pass_length;
  std::vector<Complex<T>> chirp, filter;
  std::vector<FftPass<T>> passes;

  // In complex numbers, for each of the two buffers that a transform needs.
  STRETTO_INLINE int64_t buffer_length() const { return pass_length + 1; }
};

// A transform along one dimension of an array.
struct FftStage {
  Fft::Kind kind = Fft::Kind::kFft;
  int64_t dim = 0;
  int64_t length = 0;
};

// From the last dimension to the first, except that an inverse real transform ends on the last.
std::vector<FftStage> fft_stages(const Fft& fft, int64_t rank);

}  // namespace stretto
