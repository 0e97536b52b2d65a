#include <cstring>

#include "numerics/fft_steps.h"
#include "reference/operations.h"
#include "reference/views.h"

namespace stretto::reference {
namespace {

// Transforms the rows of `input`, which lie along its last dimension.
template <typename T>
Literal transform_rows(const Literal& input, const FftStage& stage) {
  const Shape& from = input.shape();
  Shape to = from;
  to.type = stage.kind == Fft::Kind::kIrfft ? part_type(from.type) : complex_type(part_type(from.type));
  to.dims.back() = stage.kind == Fft::Kind::kRfft ? stage.length / 2 + 1 : stage.length;
  Literal output(to);

  const FftPlan<T> plan(stage.kind, stage.length);
  std::vector<Complex<T>> memory(2 * plan.buffer_length());
  const auto run_passes = [&](FftBuffers<T>& buffers) { run_fft_passes<T, T>(plan.passes, buffers); };
  for (int64_t row = 0; row < to.elements() / to.dims.back(); ++row) {
    FftBuffers<T> buffers = {memory.data(), memory.data() + plan.buffer_length()};
    std::memcpy(buffers.values, element_at(input, row * from.dims.back()), from.dims.back() * byte_width(from.type));
    LineTransform(plan, buffers, run_passes).run();
    std::memcpy(element_at(output, row * to.dims.back()), buffers.values, to.dims.back() * byte_width(to.type));
  }
  return output;
}

}  // namespace

Literal fft(const Instruction& instruction, const Literal& operand) {
  if (operand.shape().elements() == 0) return Literal(instruction.shape);
  const int64_t rank = operand.shape().rank();
  const bool is_single = part_type(operand.shape().type) == ElementType::kF32;
  Literal values = operand;
  for (const FftStage& stage : fft_stages(instruction.get<Fft>(), rank)) {
    const Dims order = joined(other_dims(rank, {stage.dim}), {stage.dim});
    const Literal rows = transposed(values, order);
    values = transposed(is_single ? transform_rows<float>(rows, stage) : transform_rows<double>(rows, stage),
                        inverse_permutation(order));
  }
  return values;
}

}  // namespace stretto::reference
