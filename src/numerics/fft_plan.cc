#include "numerics/fft_plan.h"

#include <bit>
#include <numbers>

#include "numerics/fft_steps.h"

namespace stretto {
namespace {

constexpr int64_t kMostLanes = 16;

// exp(-2 pi i numerator / denominator). The angle is brought within an eighth of a turn exactly, in integers.
Complex<double> root_of_unity(int64_t numerator, int64_t denominator) {
  const int64_t quarters = (8 * numerator + denominator) / (2 * denominator);
  const double angle = static_cast<double>(4 * numerator - quarters * denominator) / static_cast<double>(denominator) *
                       (std::numbers::pi / 2);
  const double square = angle * angle;
  // The Taylor series of (1 - cos) / square and (angle - sin) / cube.
  double cosine = 0;
  double sine = 0;
  STRETTO_UNROLL for (int k = 18; k > 0; k -= 2) {
    cosine = (1 - square * cosine) * (1.0 / (k * (k - 1)));
    sine = (1 - square * sine) * (1.0 / (k * (k + 1)));
  }
  Complex<double> root = {1 - square * cosine, angle * square * sine - angle};
  for (int64_t i = 0; i < quarters % 4; ++i) root = times_minus_i(root);
  return root;
}

template <typename T>
Complex<T> rounded(Complex<double> value) {
  return {static_cast<T>(value.re), static_cast<T>(value.im)};
}

// Empty if a prime factor is too great, or there is none.
std::vector<int> radices_of(int64_t length) {
  std::vector<int> radices;
  for (int twos = std::countr_zero<uint64_t>(length); twos > 0;) {
    const int taken = twos == 4 ? 2 : std::min(twos, 3);
    radices.push_back(1 << taken);
    twos -= taken;
    length >>= taken;
  }
  for (int prime = 3; prime <= kMostFftRadix; prime += 2) {
    for (; length % prime == 0; length /= prime) radices.push_back(prime);
  }
  return length == 1 ? radices : std::vector<int>();
}

// The least multiple of 64 that is no less than `least` and has no prime factor above 5.
int64_t smooth_length(int64_t least) {
  int64_t best = INT64_MAX;
  for (int64_t fives = 64; fives < 2 * least; fives *= 5) {
    for (int64_t threes = fives; threes < 2 * least; threes *= 3) {
      best = std::min<int64_t>(best, threes * std::bit_ceil<uint64_t>(ceil_div(least, threes)));
    }
  }
  return best;
}

template <typename T>
std::vector<FftPass<T>> passes_for(int64_t length) {
  std::vector<FftPass<T>> passes;
  for (int radix : radices_of(length)) {
    FftPass<T>& pass = passes.emplace_back(FftPass<T>{radix, length / radix});
    for (int k = 0; radix % 2 == 1 && k < radix; ++k) pass.roots.push_back(rounded<T>(root_of_unity(k, radix)));
    pass.twiddle_re.resize((radix - 1) * pass.rest + kMostLanes);
    pass.twiddle_im.resize(pass.twiddle_re.size());
    for (int64_t k = 1, entry = 0; k < radix; ++k) {
      for (int64_t p = 0; p < pass.rest; ++p, ++entry) {
        const Complex<T> twiddle = rounded<T>(root_of_unity(k * p, length));
        pass.twiddle_re[entry] = twiddle.re;
        pass.twiddle_im[entry] = twiddle.im;
      }
    }
    length = pass.rest;
  }
  return passes;
}

template <typename T>
void add_chirp(FftPlan<T>& plan) {
  const int64_t length = plan.complex_length;
  std::vector<Complex<double>> taps(plan.pass_length);
  std::vector<Complex<double>> spare(plan.pass_length);
  for (int64_t i = 0, square = 0; i < length; square = (square + 2 * i + 1) % (2 * length), ++i) {
    const Complex<double> root = root_of_unity(square, 2 * length);
    plan.chirp.push_back(rounded<T>(root));
    taps[i] = taps[(plan.pass_length - i) % plan.pass_length] = conjugate(root);
  }
  FftBuffers<double> buffers = {taps.data(), spare.data()};
  run_fft_passes<double, double>(passes_for<double>(plan.pass_length), buffers);
  for (int64_t i = 0; i < plan.pass_length; ++i) {
    plan.filter.push_back(rounded<T>(quotient(buffers.values[i], static_cast<double>(plan.pass_length))));
  }
}

}  // namespace

template <typename T>
FftPlan<T>::FftPlan(Fft::Kind kind, int64_t length) : kind(kind), length(length), complex_length(length) {
  if ((kind == Fft::Kind::kRfft || kind == Fft::Kind::kIrfft) && length % 2 == 0) {
    complex_length = length / 2;
    for (int64_t k = 0; k < complex_length; ++k) untangling.push_back(rounded<T>(root_of_unity(k, length)));
  }
  const bool is_direct = complex_length == 1 || !radices_of(complex_length).empty();
  pass_length = is_direct ? complex_length : smooth_length(2 * complex_length - 1);
  passes = passes_for<T>(pass_length);
  if (!is_direct) add_chirp(*this);
}

template struct FftPlan<float>;
template struct FftPlan<double>;

std::vector<FftStage> fft_stages(const Fft& fft, int64_t rank) {
  const bool is_inverse = fft.kind == Fft::Kind::kIfft || fft.kind == Fft::Kind::kIrfft;
  std::vector<FftStage> stages;
  for (auto length = fft.lengths.rbegin(); length != fft.lengths.rend(); ++length) {
    stages.push_back({stages.empty() ? fft.kind : is_inverse ? Fft::Kind::kIfft : Fft::Kind::kFft, --rank, *length});
  }
  if (fft.kind == Fft::Kind::kIrfft) std::rotate(stages.begin(), stages.begin() + 1, stages.end());
  return stages;
}

}  // namespace stretto
