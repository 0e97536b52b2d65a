#include "cpu/library/kernels/fft_lines.h"

#include "cpu/library/kernels/lines.h"
#include "numerics/fft_steps.h"

namespace stretto::cpu {
namespace {

using namespace STRETTO_ISA;

template <typename T>
struct Transforms {
  using V = Lanes<T>;
  using Passes = std::span<const FftPass<T>>;
  static constexpr int64_t kLanes = kLaneCount<T>;
  static constexpr int64_t kComplexBytes = sizeof(Complex<T>);

  static V* parts(FftBuffers<V> buffers) { return &buffers.values->re; }

  static FftBuffers<V> buffers_in(std::byte* scratch, int64_t length) {
    auto* const first = reinterpret_cast<Complex<V>*>(scratch);
    return {first, first + length};
  }

  [[gnu::noinline]] static void last_passes(Passes passes, FftBuffers<V>& buffers) { run_fft_passes(passes, buffers); }

  static void across_lines(const FftPlan<T>& plan, FftSide from, FftSide to, int64_t lines, std::byte* scratch) {
    FftBuffers<V> buffers = buffers_in(scratch, plan.buffer_length());
    const Lines input = {from.data, lines, from.length, from.line_step, from.element_step};
    const Lines output = {to.data, lines, to.length, to.line_step, to.element_step};
    plan.kind == Fft::Kind::kRfft ? read_lines<T, 1>(input, parts(buffers)) : read_lines<T, 2>(input, parts(buffers));
    const auto run_passes = [&](FftBuffers<V>& current) { last_passes(plan.passes, current); };
    LineTransform(plan, buffers, run_passes).run();
    plan.kind == Fft::Kind::kIrfft ? write_lines<T, 1>(output, parts(buffers))
                                   : write_lines<T, 2>(output, parts(buffers));
  }

  static Lines lines_at(Complex<T>* first, int64_t count, int64_t length, int64_t line_step, int64_t element_step) {
    return {reinterpret_cast<std::byte*>(first), count, length, line_step * kComplexBytes,
            element_step * kComplexBytes};
  }

  // Each column lands in the spare buffer as a row.
  static void transform_columns(const FftPlan<T>& plan, const FftMatrix& matrix, FftBuffers<T> line, int64_t first,
                                FftBuffers<V> buffers) {
    const int64_t count = lesser(kLanes, matrix.columns);
    first = lesser(first, matrix.columns - count);
    read_lines<T, 2>(lines_at(line.values + first, count, matrix.rows, 1, matrix.columns), parts(buffers));
    run_fft_passes(Passes(plan.passes).first(matrix.column_passes), matrix.rows, buffers,
                   [first, columns = matrix.columns](const FftPass<T>& pass, int k, int64_t p) {
                     const int64_t entry = (k - 1) * pass.rest + p * columns + first;
                     return Complex<V>{read<V>(&pass.twiddle_re[entry]), read<V>(&pass.twiddle_im[entry])};
                   });
    write_lines<T, 2>(lines_at(line.spare + first * matrix.rows, count, matrix.rows, matrix.rows, 1), parts(buffers));
  }

  static void transform_rows(const FftPlan<T>& plan, const FftMatrix& matrix, FftBuffers<T> line, int64_t first,
                             FftBuffers<V> buffers) {
    const int64_t count = lesser(kLanes, matrix.rows);
    first = lesser(first, matrix.rows - count);
    read_lines<T, 2>(lines_at(line.spare + first, count, matrix.columns, 1, matrix.rows), parts(buffers));
    last_passes(Passes(plan.passes).subspan(matrix.column_passes), buffers);
    write_lines<T, 2>(lines_at(line.values + first, count, matrix.columns, 1, matrix.rows), parts(buffers));
  }

  template <typename Element>
  static void copy_line(const void* from, int64_t from_step, void* to, int64_t to_step, int64_t length) {
    if (from_step == sizeof(Element) && to_step == sizeof(Element)) {
      __builtin_memcpy(to, from, length * sizeof(Element));
      return;
    }
    for (int64_t i = 0; i < length; ++i) {
      write(static_cast<std::byte*>(to) + i * to_step,
            read<Element>(static_cast<const std::byte*>(from) + i * from_step));
    }
  }

  static void within_line(const FftPlan<T>& plan, const FftMatrix& matrix, FftSide from, FftSide to, std::byte* buffers,
                          std::byte* scratch, ThreadPool& pool) {
    auto* const first = reinterpret_cast<Complex<T>*>(buffers);
    FftBuffers<T> line = {first, first + round_up(plan.buffer_length(), 8)};
    const auto run_passes = [&](FftBuffers<T>& current) {
      for (const bool columns : {true, false}) {
        (columns ? matrix.column_split : matrix.row_split).run(pool, [&](int64_t begin, int64_t end, int worker) {
          const auto own = buffers_in(scratch + worker * matrix.worker_bytes, greater(matrix.rows, matrix.columns));
          // What is left over overlaps the last whole group, so the same thread does both.
          const int64_t count = columns ? matrix.columns : matrix.rows;
          for (int64_t at = begin * kLanes; at < ((end + 1) * kLanes > count ? count : end * kLanes); at += kLanes) {
            (columns ? transform_columns : transform_rows)(plan, matrix, current, at, own);
          }
        });
      }
    };
    plan.kind == Fft::Kind::kRfft
        ? copy_line<T>(from.data, from.element_step, line.values, sizeof(T), from.length)
        : copy_line<Complex<T>>(from.data, from.element_step, line.values, kComplexBytes, from.length);
    LineTransform(plan, line, run_passes).run();
    plan.kind == Fft::Kind::kIrfft
        ? copy_line<T>(line.values, sizeof(T), to.data, to.element_step, to.length)
        : copy_line<Complex<T>>(line.values, kComplexBytes, to.data, to.element_step, to.length);
  }
};

}  // namespace

template <>
std::pair<FftKernels<float>, FftKernels<double>> fft_kernels<kIsa>() {
  return {{Transforms<float>::across_lines, Transforms<float>::within_line},
          {Transforms<double>::across_lines, Transforms<double>::within_line}};
}

}  // namespace stretto::cpu
