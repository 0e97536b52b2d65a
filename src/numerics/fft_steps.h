// The definition of a Fourier transform of one line, or of one in each lane: Stockham passes that decimate in
// frequency, and the steps around them.
#pragma once

#include <span>

#include "numerics/fft_plan.h"

namespace stretto {

template <typename V>
struct FftBuffers {
  Complex<V>* values = nullptr;
  Complex<V>* spare = nullptr;

  STRETTO_INLINE void swap() { *this = {spare, values}; }
};

template <typename V>
STRETTO_INLINE void butterfly_of_4(Complex<V> a, Complex<V> b, Complex<V> c, Complex<V> d, Complex<V>* y, int step) {
  const Complex<V> turned = times_minus_i(b - d);
  y[0] = (a + c) + (b + d);
  y[step] = (a - c) + turned;
  y[2 * step] = (a + c) - (b + d);
  y[3 * step] = (a - c) - turned;
}

// Elements j and radix - j meet conjugate roots, so their sum needs only cosines and their difference only sines.
template <typename V, typename T>
STRETTO_INLINE void odd_butterfly(int radix, const Complex<T>* roots, Complex<V>* x, Complex<V>* y) {
  y[0] = x[0];
  for (int j = 1; 2 * j < radix; ++j) {
    const Complex<V> sum = x[j] + x[radix - j];
    x[radix - j] = x[j] - x[radix - j];
    x[j] = sum;
    y[0] = y[0] + sum;
  }
  for (int k = 1; 2 * k < radix; ++k) {
    Complex<V> even = x[0] + scaled(x[1], roots[k].re);
    Complex<V> odd = scaled(x[radix - 1], roots[k].im);
    for (int j = 2, power = k; 2 * j < radix; ++j) {
      power += power + k < radix ? k : k - radix;
      even = even + scaled(x[j], roots[power].re);
      odd = odd + scaled(x[radix - j], roots[power].im);
    }
    y[k] = even - times_minus_i(odd);
    y[radix - k] = even + times_minus_i(odd);
  }
}

// The transform of `x`, which it spoils. A kRadix of 0 stands for any odd one.
template <int kRadix, typename V, typename T>
STRETTO_INLINE void butterfly(int radix, const Complex<T>* roots, Complex<V>* x, Complex<V>* y) {
  if constexpr (kRadix == 2) {
    y[0] = x[0] + x[1];
    y[1] = x[0] - x[1];
  } else if constexpr (kRadix == 4) {
    butterfly_of_4(x[0], x[1], x[2], x[3], y, 1);
  } else if constexpr (kRadix == 8) {
    constexpr auto kRootHalf = static_cast<T>(0.70710678118654752440);
    const Complex<V> b = x[1] - x[5];
    const Complex<V> d = x[3] - x[7];
    butterfly_of_4(x[0] + x[4], x[1] + x[5], x[2] + x[6], x[3] + x[7], y, 2);
    butterfly_of_4(x[0] - x[4], scaled(times_minus_i(b) + b, kRootHalf), times_minus_i(x[2] - x[6]),
                   scaled(times_minus_i(d) - d, kRootHalf), y + 1, 2);
  } else {
    odd_butterfly(radix, roots, x, y);
  }
}

// One pass over `sequences` interleaved sequences, each of radix * rest elements. twiddle(k, p) is what output k of
// butterfly p is multiplied by, except in the last pass of all.
template <int kRadix, typename V, typename T, typename Twiddle>
STRETTO_INLINE void fft_pass_of_radix(const FftPass<T>& pass, int64_t rest, int64_t sequences, FftBuffers<V> buffers,
                                      const Twiddle& twiddle) {
  constexpr int kRoom = kRadix == 0 ? kMostFftRadix : kRadix;
  const int radix = kRadix == 0 ? pass.radix : kRadix;
  const Complex<T>* roots = pass.roots.data();
  const bool is_last = pass.rest == 1;
  for (int64_t p = 0; p < rest; ++p) {
    decltype(twiddle(1, p)) twiddles[kRoom];
    for (int k = 1; k < radix; ++k) twiddles[k] = twiddle(k, p);
    const Complex<V>* __restrict from = buffers.values + sequences * p;
    Complex<V>* __restrict to = buffers.spare + sequences * p * radix;
    for (int64_t q = 0; q < sequences; ++q) {
      Complex<V> x[kRoom];
      Complex<V> y[kRoom];
      for (int j = 0; j < radix; ++j) x[j] = from[q + j * rest * sequences];
      butterfly<kRadix>(radix, roots, x, y);
      to[q] = y[0];
      if (is_last) {
        for (int k = 1; k < radix; ++k) to[q + k * sequences] = y[k];
      } else {
        for (int k = 1; k < radix; ++k) to[q + k * sequences] = y[k] * twiddles[k];
      }
    }
  }
}

// Runs passes whose radices multiply to `length`. twiddle(pass, k, p) may stand for a lane's own butterfly.
template <typename V, typename T, typename Twiddle>
STRETTO_INLINE void run_fft_passes(std::span<const FftPass<T>> passes, int64_t length, FftBuffers<V>& buffers,
                                   const Twiddle& twiddle) {
  int64_t sequences = 1;
  for (const FftPass<T>& pass : passes) {
    length /= pass.radix;
    const auto of_pass = [&](int k, int64_t p) __attribute__((always_inline)) { return twiddle(pass, k, p); };
    switch (pass.radix) {
        // clang-format off
      case 2: fft_pass_of_radix<2>(pass, length, sequences, buffers, of_pass); break;
      case 3: fft_pass_of_radix<3>(pass, length, sequences, buffers, of_pass); break;
      case 4: fft_pass_of_radix<4>(pass, length, sequences, buffers, of_pass); break;
      case 5: fft_pass_of_radix<5>(pass, length, sequences, buffers, of_pass); break;
      case 8: fft_pass_of_radix<8>(pass, length, sequences, buffers, of_pass); break;
      default: fft_pass_of_radix<0>(pass, length, sequences, buffers, of_pass);
        // clang-format on
    }
    sequences *= pass.radix;
    buffers.swap();
  }
}

// The last passes of a plan, or all of them.
template <typename V, typename T>
STRETTO_INLINE void run_fft_passes(std::span<const FftPass<T>> passes, FftBuffers<V>& buffers) {
  if (passes.empty()) return;
  run_fft_passes(passes, passes[0].radix * passes[0].rest, buffers,
                 [](const FftPass<T>& pass, int k, int64_t p) __attribute__((always_inline)) {
                   return Complex<T>{pass.twiddle_re[(k - 1) * pass.rest + p],
                                     pass.twiddle_im[(k - 1) * pass.rest + p]};
                 });
}

// Transforms what is in `buffers.values`. Real numbers lie there one after another, as if they were parts.
// run_passes(buffers) does what run_fft_passes does.
template <typename V, typename T, typename RunPasses>
class LineTransform {
 public:
  STRETTO_INLINE LineTransform(const FftPlan<T>& plan, FftBuffers<V>& buffers, const RunPasses& run_passes)
      : plan_(plan), buffers_(buffers), run_passes_(run_passes) {}

  STRETTO_INLINE void run() {
    const bool is_paired = plan_.complex_length != plan_.length;
    // An inverse is the forward transform with the parts swapped before and after.
    const bool is_inverse = plan_.kind == Fft::Kind::kIfft || plan_.kind == Fft::Kind::kIrfft;
    const int64_t length = plan_.length;
    if (plan_.kind == Fft::Kind::kRfft && !is_paired) {
      map(length, [](const Complex<V>* x, int64_t i) { return Complex<V>{reinterpret_cast<const V*>(x)[i], V{}}; });
    } else if (plan_.kind == Fft::Kind::kIfft) {
      map(length, [](const Complex<V>* x, int64_t i) { return swapped(x[i]); });
    } else if (plan_.kind == Fft::Kind::kIrfft) {
      is_paired ? tangle() : mirror();
    }
    forward();
    const T scale = 1 / static_cast<T>(length);
    if (plan_.kind == Fft::Kind::kRfft && is_paired) {
      untangle();
    } else if (plan_.kind == Fft::Kind::kIrfft && !is_paired) {
      for (int64_t i = 0; i < length; ++i) reinterpret_cast<V*>(buffers_.spare)[i] = buffers_.values[i].im * scale;
      buffers_.swap();
    } else if (is_inverse) {
      map(plan_.complex_length, [=](const Complex<V>* x, int64_t i) { return scaled(swapped(x[i]), scale); });
    }
  }

 private:
  template <typename Function>
  STRETTO_INLINE void map(int64_t count, const Function& function) {
    const Complex<V>* __restrict from = buffers_.values;
    Complex<V>* __restrict to = buffers_.spare;
    for (int64_t i = 0; i < count; ++i) to[i] = function(from, i);
    buffers_.swap();
  }

  STRETTO_INLINE void forward() {
    if (plan_.chirp.empty()) return run_passes_(buffers_);
    const Complex<T>* chirp = plan_.chirp.data();
    const Complex<T>* filter = plan_.filter.data();
    map(plan_.complex_length, [=](const Complex<V>* x, int64_t i) { return x[i] * chirp[i]; });
    for (int64_t i = plan_.complex_length; i < plan_.pass_length; ++i) buffers_.values[i] = {V{}, V{}};
    run_passes_(buffers_);
    map(plan_.pass_length, [=](const Complex<V>* x, int64_t i) { return swapped(x[i] * filter[i]); });
    run_passes_(buffers_);
    map(plan_.complex_length, [=](const Complex<V>* x, int64_t i) { return swapped(x[i]) * chirp[i]; });
  }

  // From the spectrum of (even + i odd) elements to that of them all.
  STRETTO_INLINE void untangle() {
    const int64_t half = plan_.complex_length;
    const Complex<T>* roots = plan_.untangling.data();
    const Complex<V> first = buffers_.values[half] = buffers_.values[0];
    map(half, [=](const Complex<V>* x, int64_t k) {
      const Complex<V> mirrored = conjugate(x[half - k]);
      return scaled((x[k] + mirrored) + times_minus_i(x[k] - mirrored) * roots[k], T{0.5});
    });
    buffers_.values[0] = {first.re + first.im, V{}};
    buffers_.values[half] = {first.re - first.im, V{}};
  }

  // The reverse, doubled and swapped. The imaginary parts at both ends are ignored.
  STRETTO_INLINE void tangle() {
    const int64_t half = plan_.complex_length;
    const Complex<T>* roots = plan_.untangling.data();
    buffers_.values[0].im = buffers_.values[half].im = V{};
    map(half, [=](const Complex<V>* x, int64_t k) {
      const Complex<V> mirrored = conjugate(x[half - k]);
      return swapped((x[k] + mirrored) - times_minus_i(x[k] - mirrored) * conjugate(roots[k]));
    });
  }

  // The whole spectrum of an odd number of real elements, swapped.
  STRETTO_INLINE void mirror() {
    const int64_t length = plan_.length;
    buffers_.values[0].im = V{};
    map(length,
        [=](const Complex<V>* x, int64_t k) { return swapped(2 * k < length ? x[k] : conjugate(x[length - k])); });
  }

  const FftPlan<T>& plan_;
  FftBuffers<V>& buffers_;
  const RunPasses& run_passes_;
};

}  // namespace stretto
