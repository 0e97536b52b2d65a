#include "cuda/codegen/matrix_product.h"

#include "cuda/codegen/gpu_emitter.h"
#include "cuda/codegen/routines.h"

namespace stretto::cuda {
namespace {

// Some of an array's dimensions, counted through in row-major order.
struct Digits {
  Dims extents, strides;

  Digits(const Dims& dims, const Strides& array, const Dims& chosen) {
    for (int64_t dim : chosen) {
      if (dims[dim] == 1) continue;
      if (!strides.empty() && strides.back() == dims[dim] * array.strides[dim]) {
        extents.back() *= dims[dim];
        strides.back() = array.strides[dim];
      } else {
        extents.push_back(dims[dim]);
        strides.push_back(array.strides[dim]);
      }
    }
  }

  Value* offset(GpuEmitter& e, Value* index) const { return e.offset_of(index, extents, strides); }
  int64_t least_step() const { return strides.empty() ? INT64_MAX : strides.back(); }
};

Matrix strided_matrix(const Shape& shape, const Strides& array, const Dims& batch, const Dims& lines,
                      const Dims& inner) {
  const Digits batches(shape.dims, array, batch), down(shape.dims, array, lines), across(shape.dims, array, inner);
  Matrix matrix{[=](GpuEmitter& e, Value* batch_index, Value* line, Value* term) -> ElementPlace {
    Value* start = e.CreateAdd(batches.offset(e, batch_index), e.int64(array.offset));
    return {e.CreateAdd(e.CreateAdd(start, down.offset(e, line)), across.offset(e, term))};
  }};
  matrix.has_adjacent_terms = across.least_step() <= down.least_step();
  const Digits &near = matrix.has_adjacent_terms ? across : down, &far = matrix.has_adjacent_terms ? down : across;
  if (near.least_step() != 1) return matrix;
  Dims steps = joined(joined(joined(batches.strides, far.strides), {array.offset}), near.strides);
  steps.back() = near.extents.back();
  matrix.has_whole_chunks =
      std::ranges::all_of(steps, [&](int64_t step) { return step * byte_width(shape.type) % kArrayAlignment == 0; });
  return matrix;
}

Dims range_from(int64_t first, size_t count) {
  Dims dims = count_to(static_cast<int64_t>(count));
  for (int64_t& dim : dims) dim += first;
  return dims;
}

// Rows are an image and a place in the output. Terms are an input feature and a place in the window.
Matrix patches_of(const Convolution& conv, const Shape& input, const Strides& array, const Dims& rows,
                  const Dims& terms) {
  const auto place = [=](GpuEmitter& e, Value* group, Value* row, Value* term) {
    const std::vector<Value*> output = e.unflatten(row, rows), window = e.unflatten(term, terms);
    const int64_t image_step = array.strides[conv.input_batch], feature_step = array.strides[conv.input_feature];
    const int64_t group_step = conv.batch_groups > 1 ? rows[0] * image_step : terms[0] * feature_step;
    Value* const leading[] = {group, output[0], window[0]};
    ElementPlace result{
        e.CreateAdd(e.offset_of(leading, {group_step, image_step, feature_step}), e.int64(array.offset)), e.getTrue()};
    for (size_t i = 0; i < conv.window.size(); ++i) {
      const WindowDim& dim = conv.window[i];
      Value* at =
          e.times_plus(output[i + 1], dim.stride, e.times_plus(window[i + 1], dim.window_dilation, e.int64(-dim.low)));
      const int64_t extent = (input.dims[conv.input_spatial[i]] - 1) * dim.base_dilation + 1;
      result.exists = e.CreateAnd(result.exists, e.is_below(at, extent));
      if (dim.base_dilation > 1) {
        const std::vector<Value*> parts = e.unflatten(at, {extent, dim.base_dilation});
        result.exists = e.CreateAnd(result.exists, e.CreateIsNull(parts[1]));
        at = parts[0];
      }
      result.offset = e.times_plus(at, array.strides[conv.input_spatial[i]], result.offset);
    }
    return result;
  };
  return {place, array.strides[conv.input_feature] == 1};
}

// The features become two dimensions: the group, which comes last of all, and the feature within it.
std::pair<Shape, Strides> in_groups(Shape shape, Strides array, int64_t features, int64_t groups) {
  shape.dims[features] /= groups;
  array.strides.push_back(array.strides[features] * shape.dims[features]);
  shape.dims.push_back(groups);
  return {shape, array};
}

}  // namespace

MatrixProduct dot_matrices(const RoutineArrays& arrays) {
  const Instruction& dot = arrays.operation;
  const auto& dims = dot.get<DotDims>();
  const Shape &left = dot.operands[0]->shape, &right = dot.operands[1]->shape;
  const Dims rows = other_dims(left.rank(), joined(dims.lhs_batch, dims.lhs_contracting));
  const Dims columns = other_dims(right.rank(), joined(dims.rhs_batch, dims.rhs_contracting));
  const int64_t batch_rank = std::ssize(dims.lhs_batch);
  return {left.type,
          dot.shape.type,
          product(pick(left.dims, dims.lhs_batch)),
          product(pick(left.dims, rows)),
          product(pick(right.dims, columns)),
          product(pick(left.dims, dims.lhs_contracting)),
          strided_matrix(left, arrays.strides[0], dims.lhs_batch, rows, dims.lhs_contracting),
          strided_matrix(right, arrays.strides[1], dims.rhs_batch, columns, dims.rhs_contracting),
          strided_matrix(dot.shape, arrays.strides[2], count_to(batch_rank), range_from(batch_rank, rows.size()),
                         range_from(batch_rank + std::ssize(rows), columns.size()))};
}

MatrixProduct convolution_matrices(const RoutineArrays& arrays) {
  const Instruction& operation = arrays.operation;
  const auto& conv = operation.get<Convolution>();
  const int64_t groups = conv.feature_groups * conv.batch_groups;
  auto [kernel, weights] =
      in_groups(operation.operands[1]->shape, arrays.strides[1], conv.kernel_output_feature, groups);
  const auto [result, outputs] = in_groups(operation.shape, arrays.strides[2], conv.output_feature, groups);
  for (size_t i = 0; i < conv.window.size(); ++i) {
    int64_t& step = weights.strides[conv.kernel_spatial[i]];
    if (conv.window[i].reversed) weights.offset += (conv.window[i].size - 1) * std::exchange(step, -step);
  }
  const Dims row_dims = joined({conv.output_batch}, conv.output_spatial);
  const Dims term_dims = joined({conv.kernel_input_feature}, conv.kernel_spatial);
  const Dims rows = pick(result.dims, row_dims), terms = pick(kernel.dims, term_dims);
  return {kernel.type,
          result.type,
          groups,
          product(rows),
          result.dims[conv.output_feature],
          product(terms),
          patches_of(conv, operation.operands[0]->shape, arrays.strides[0], rows, terms),
          strided_matrix(kernel, weights, {kernel.rank() - 1}, {conv.kernel_output_feature}, term_dims),
          strided_matrix(result, outputs, {result.rank() - 1}, row_dims, {conv.output_feature})};
}

std::optional<FusionPlan> plan_matrix_product(const MatrixProduct& product) {
  const ElementType operand = product.operand_type, result = product.result_type;
  const bool is_bf16 = operand == ElementType::kBF16 && result == ElementType::kF32;
  const bool is_int8 = operand == ElementType::kS8 && result == ElementType::kS32;
  if (!is_bf16 && !is_int8 && (operand != result || is_complex(operand) || bit_width(operand) < 32))
    return std::nullopt;
  KernelLaunch launch = is_bf16 ? tensor_core_product(product) : chained_product(product);
  launch.arrays = {{0}, {1}, {2}};
  return FusionPlan{{std::move(launch)}};
}

}  // namespace stretto::cuda
