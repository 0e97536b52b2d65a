#pragma once

#include "cpu/library/batch.h"
#include "numerics/fft_plan.h"

namespace stretto::cpu {

// Steps are in bytes.
struct FftSide {
  std::byte* data = nullptr;
  int64_t length = 0;
  int64_t line_step = 0;
  int64_t element_step = 0;
};

// One line as a matrix. The first passes work down its columns and the rest along its rows, so either fills the lanes.
struct FftMatrix {
  size_t column_passes = 0;
  int64_t rows = 1, columns = 1;
  Split column_split, row_split;  // of whole groups of as many as there are lanes, and at least one
  int64_t worker_bytes = 0;       // two buffers of complex vectors, each as long as the longer side
};

template <typename T>
struct FftKernels {
  // A line in each lane. Scratch holds two of the plan's buffers, of complex vectors. `to` may be `from`.
  void (*across_lines)(const FftPlan<T>&, FftSide from, FftSide to, int64_t lines, std::byte* scratch);
  // `buffers` holds two of the plan's, of complex numbers and each aligned. `scratch` is for the matrix's workers.
  void (*within_line)(const FftPlan<T>&, const FftMatrix&, FftSide from, FftSide to, std::byte* buffers,
                      std::byte* scratch, ThreadPool& pool);
};

template <Isa>
std::pair<FftKernels<float>, FftKernels<double>> fft_kernels();

}  // namespace stretto::cpu
