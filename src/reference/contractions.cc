// Dots and convolutions, rearranged into products of real matrices.
#include "reference/array_function.h"
#include "reference/matrix_product.h"
#include "reference/operations.h"
#include "reference/views.h"

namespace stretto::reference {
namespace {

// Computes an instruction on operands of the arithmetic's working type, which the result has too.
using Contraction = Literal (*)(const Instruction&, Arithmetic, const Literal&, const Literal&);

Literal real_dot(const Instruction& instruction, Arithmetic arithmetic, const Literal& lhs, const Literal& rhs) {
  const auto& dims = instruction.get<DotDims>();
  const Dims lhs_free = other_dims(lhs.shape().rank(), joined(dims.lhs_batch, dims.lhs_contracting));
  const Dims rhs_free = other_dims(rhs.shape().rank(), joined(dims.rhs_batch, dims.rhs_contracting));
  const Literal lhs_matrices = transposed(lhs, joined(joined(dims.lhs_batch, lhs_free), dims.lhs_contracting));
  const Literal rhs_matrices = transposed(rhs, joined(joined(dims.rhs_batch, dims.rhs_contracting), rhs_free));
  const int64_t batches = product(pick(lhs.shape().dims, dims.lhs_batch));
  const int64_t rows = product(pick(lhs.shape().dims, lhs_free));
  const int64_t terms = product(pick(lhs.shape().dims, dims.lhs_contracting));
  const int64_t columns = product(pick(rhs.shape().dims, rhs_free));
  Literal result(instruction.shape.with_type(lhs.shape().type));
  for (int64_t batch = 0; batch < batches; ++batch) {
    multiply({arithmetic, rows, terms, columns, element_at(lhs_matrices, batch * rows * terms),
              element_at(rhs_matrices, batch * terms * columns), element_at(result, batch * rows * columns)});
  }
  return result;
}

// The kernel as [group, input feature, place in the window..., output feature in the group].
Literal kernel_matrices(const Convolution& conv, const Literal& kernel, int64_t groups) {
  View view = View::dense(kernel.shape().dims);
  for (size_t i = 0; i < conv.window.size(); ++i) {
    if (conv.window[i].reversed) view = view.reversed(conv.kernel_spatial[i]);
  }
  view = view.picked(joined(joined({conv.kernel_output_feature, conv.kernel_input_feature}, conv.kernel_spatial),
                            {conv.kernel_output_feature}));
  view.dims.front() = groups;
  view.dims.back() /= groups;
  view.strides.front() *= view.dims.back();
  return materialized(kernel, view);
}

// The terms under one window: a row for each batch element of each group.
struct Patches {
  Literal values;
  std::vector<uint8_t> skipped;
};

// `feature_starts` holds, for each row, the offset of each of its input features.
Patches patches_of(const Literal& input, const Dims& feature_starts, const Dims& places) {
  Dims offsets(feature_starts.size() * places.size());
  std::vector<uint8_t> skipped(offsets.size());
  size_t term = 0;
  for (int64_t start : feature_starts) {
    for (int64_t place : places) {
      skipped[term] = place == kNoElement ? 1 : 0;
      offsets[term++] = place == kNoElement ? 0 : start + place;
    }
  }
  return {elements_at(input, offsets, {std::ssize(offsets)}), std::move(skipped)};
}

Literal real_convolution(const Instruction& instruction, Arithmetic arithmetic, const Literal& input,
                         const Literal& kernel) {
  const auto& conv = instruction.get<Convolution>();
  Literal result(instruction.shape.with_type(input.shape().type));
  if (input.shape().elements() == 0) return result;
  const View in = View::dense(input.shape().dims);
  const View out = View::dense(result.shape().dims);
  const int64_t groups = conv.feature_groups * conv.batch_groups;
  const int64_t rows = out.dims[conv.output_batch];
  const int64_t features = kernel.shape().dims[conv.kernel_input_feature];
  const int64_t columns = out.dims[conv.output_feature] / groups;
  const int64_t terms = kernel.shape().elements() / (groups * columns);

  const Literal weights = kernel_matrices(conv, kernel, groups);
  const int64_t batch_stride = in.strides[conv.input_batch];
  const int64_t feature_stride = in.strides[conv.input_feature];
  const int64_t group_stride = conv.batch_groups > 1 ? rows * batch_stride : features * feature_stride;
  const Dims feature_starts = View{{groups, rows, features}, {group_stride, batch_stride, feature_stride}}.offsets();
  const View in_space = in.picked(conv.input_spatial);
  const View out_space = out.picked(conv.output_spatial);
  View pixel = out.picked({conv.output_feature, conv.output_batch, conv.output_feature});
  pixel.dims = {groups, rows, columns};
  pixel.strides[0] *= columns;

  Literal sums(Shape{input.shape().type, pixel.dims});
  const View all_sums = View::dense(pixel.dims);
  Dims position(out_space.dims.size());
  Dims places;
  for (int64_t pixel_offset : out_space.offsets()) {
    window_offsets(conv.window, in_space, position, places);
    const Patches patches = patches_of(input, feature_starts, places);
    for (int64_t group = 0; group < groups; ++group) {
      multiply({arithmetic, rows, terms, columns, element_at(patches.values, group * rows * terms),
                element_at(weights, group * terms * columns), element_at(sums, group * rows * columns),
                patches.skipped.data() + group * rows * terms});
    }
    pixel.offset = pixel_offset;
    copy_view(sums, all_sums, result, pixel);
    next_index(position, out_space.dims);
  }
  return result;
}

Arithmetic arithmetic_for(ElementType operand, ElementType result) {
  if (!is_inexact(result)) return Arithmetic::kWrapping;
  if (part_type(operand) == ElementType::kF64 || part_type(result) == ElementType::kF64) return Arithmetic::kF64;
  return operand == ElementType::kBF16 ? Arithmetic::kBf16Blocks : Arithmetic::kF32;
}

// The real (0) or imaginary (1) parts.
View parts_view(const Dims& dims, int64_t part) {
  View view = View::dense(dims);
  for (int64_t& stride : view.strides) stride *= 2;
  view.offset = part;
  return view;
}

Literal complex_contraction(Contraction contraction, const Instruction& instruction, Arithmetic arithmetic,
                            const Literal& lhs, const Literal& rhs) {
  const ElementType type = working_type(arithmetic);
  const auto part = [&](const Literal& operand, int64_t which) {
    const Shape& shape = operand.shape();
    const Literal reals = operand.reshaped({part_type(shape.type), {2 * shape.elements()}});
    return converted(materialized(reals, parts_view(shape.dims, which)), type);
  };
  const auto of_parts = [&](int64_t left, int64_t right) {
    return contraction(instruction, arithmetic, part(lhs, left), part(rhs, right));
  };
  const Literal real = ArrayFunction::binary(Opcode::kSubtract, type).map({of_parts(0, 0), of_parts(1, 1)});
  const Literal imaginary = ArrayFunction::binary(Opcode::kAdd, type).map({of_parts(0, 1), of_parts(1, 0)});
  const Dims& dims = instruction.shape.dims;
  Literal pairs(Shape{type, joined(dims, {2})});
  copy_view(real, View::dense(dims), pairs, parts_view(dims, 0));
  copy_view(imaginary, View::dense(dims), pairs, parts_view(dims, 1));
  return pairs.reshaped({complex_type(type), dims});
}

Literal contract(Contraction contraction, const Instruction& instruction, const Literal& lhs, const Literal& rhs) {
  const ElementType result_type = instruction.shape.type;
  const Arithmetic arithmetic = arithmetic_for(lhs.shape().type, result_type);
  const bool wraps = arithmetic == Arithmetic::kWrapping;
  if (is_complex(lhs.shape().type) && !wraps) {
    return converted(complex_contraction(contraction, instruction, arithmetic, lhs, rhs), result_type);
  }
  // A wide integer sum has the low bits of a narrow one, and is nonzero where an or-of-ands is true.
  const auto widened = [&](const Literal& operand) {
    return converted(wraps ? converted(operand, result_type) : operand, working_type(arithmetic));
  };
  return converted(contraction(instruction, arithmetic, widened(lhs), widened(rhs)), result_type);
}

}  // namespace

Literal dot(const Instruction& instruction, const Literal& lhs, const Literal& rhs) {
  return contract(real_dot, instruction, lhs, rhs);
}

Literal convolution(const Instruction& instruction, const Literal& input, const Literal& kernel) {
  return contract(real_convolution, instruction, input, kernel);
}

}  // namespace stretto::reference
