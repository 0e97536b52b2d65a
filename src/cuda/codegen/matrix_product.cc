#include "cuda/codegen/matrix_product.h"

#include <numeric>
#include <utility>

#include "numerics/sum_order.h"
#include "numerics/tensor_order.h"
#include "passes/fuse_routines.h"
#include "passes/mark_tf32.h"

namespace stretto::cuda {
namespace {

using enum ElementType;

// A convolution with fewer output features in a group, such as a depthwise one, would leave tensor cores nearly idle.
constexpr int64_t kLeastTensorFeatures = 8;
// No tile or step reaches further past the end of an axis.
constexpr int64_t kMostOverhang = 2048;

TermTree tree_for(const MatrixProduct& product, int64_t terms) {
  if (!product.is_for_tensor_cores) return {terms, tree_depth(terms), 1, product.operand_type == kBF16};
  return {terms, tensor_tree_depth(terms), kTensorGrain};
}

Axis axis_of(const std::vector<Axis::Digit>& digits, const Dims& chosen) {
  Axis axis;
  for (int64_t dim : chosen) axis.add(digits[dim]);
  return axis;
}

std::vector<Axis::Digit> digits_of(const Dims& extents, const Dims& strides) {
  std::vector<Axis::Digit> digits;
  for (size_t i = 0; i < extents.size(); ++i) digits.push_back({extents[i], strides[i]});
  return digits;
}

// Lines may come in any order, so the digit that is adjacent in memory goes last. `result_dims` has one for each digit.
void set_lines(MatrixProduct& product, int side, const std::vector<Axis::Digit>& digits, const Dims& result_dims) {
  Dims order = count_to(std::ssize(digits));
  const auto adjacent = std::ranges::find_if(digits, [](const auto& it) { return it.extent > 1 && it.stride == 1; });
  if (adjacent != digits.end()) {
    const auto moved = order.begin() + (adjacent - digits.begin());
    std::rotate(moved, moved + 1, order.end());
  }
  product.operands[side].lines = axis_of(digits, order);
  for (int64_t i : order) {
    product.result[1 + side].push_back({result_dims[i], digits[i].extent});
    product.lines[side] *= digits[i].extent;
  }
}

void describe_dot(const Instruction& dot, MatrixProduct& product) {
  const auto& dims = dot.get<DotDims>();
  for (int64_t dim = 0; dim < dims.lhs_batch.size(); ++dim) {
    product.result[0].push_back({dim, dot.shape.dims[dim]});
    product.batches *= dot.shape.dims[dim];
  }
  int64_t next_dim = std::ssize(dims.lhs_batch);
  for (int side : {0, 1}) {
    const Shape& shape = dot.operands[side]->shape;
    const Strides array = operand_strides(*dot.operands[side]);
    const std::vector<Axis::Digit> digits = digits_of(shape.dims, array.strides);
    const Dims& batch = side == 0 ? dims.lhs_batch : dims.rhs_batch;
    const Dims& terms = side == 0 ? dims.lhs_contracting : dims.rhs_contracting;
    const Dims lines = other_dims(shape.rank(), joined(batch, terms));
    product.operands[side] = {
        .offset = array.offset, .batches = axis_of(digits, batch), .terms = axis_of(digits, terms)};
    Dims result_dims(lines.size());
    std::iota(result_dims.begin(), result_dims.end(), std::exchange(next_dim, next_dim + std::ssize(lines)));
    set_lines(product, side, pick(digits, lines), result_dims);
    product.tree = tree_for(product, stretto::product(pick(shape.dims, terms)));
  }
}

// Rows are an image and a place in the output. Terms are an input feature and a place in the window: in that order as
// promised, but the other way round for tensor cores, which can then fetch many features at once.
void describe_convolution(const Instruction& operation, MatrixProduct& product) {
  const auto& conv = operation.get<Convolution>();
  const Dims &image = operation.operands[0]->shape.dims, &kernel = operation.operands[1]->shape.dims;
  const Dims& output = operation.shape.dims;
  const Strides input = operand_strides(*operation.operands[0]), weights = operand_strides(*operation.operands[1]);
  product.batches = conv.feature_groups * conv.batch_groups;
  product.result[0] = {{conv.output_feature, product.batches}};
  const int64_t features = kernel[conv.kernel_input_feature], columns = output[conv.output_feature] / product.batches;
  if (columns < kLeastTensorFeatures) product.is_for_tensor_cores = false;

  auto& [left, right] = product.operands;
  left.offset = input.offset;
  right.offset = weights.offset;
  std::vector<Axis::Digit> rows = {{output[conv.output_batch], input.strides[conv.input_batch]}};
  std::vector<Axis::Digit> left_terms = {{features, input.strides[conv.input_feature]}};
  std::vector<Axis::Digit> right_terms = {{features, weights.strides[conv.kernel_input_feature]}};
  for (size_t i = 0; i < conv.window.size(); ++i) {
    const WindowDim& dim = conv.window[i];
    const int64_t stride = input.strides[conv.input_spatial[i]], linear = dim.base_dilation == 1 ? stride : 0;
    rows.push_back({output[conv.output_spatial[i]], linear * dim.stride});
    left_terms.push_back({dim.size, linear * dim.window_dilation});
    left.offset -= linear * dim.low;
    const int64_t extent = (image[conv.input_spatial[i]] - 1) * dim.base_dilation + 1;
    const int64_t last = (rows.back().extent - 1) * dim.stride + (dim.size - 1) * dim.window_dilation - dim.low;
    if (dim.low > 0 || last >= extent || dim.base_dilation > 1) {
      rows.back().steps = left_terms.back().steps = Dims(left.edges.size());
      rows.back().steps.push_back(dim.stride);
      left_terms.back().steps.push_back(dim.window_dilation);
      left.edges.push_back({-dim.low, std::max<int64_t>(extent, 0), dim.base_dilation, stride - linear});
    }
    const int64_t step = weights.strides[conv.kernel_spatial[i]];
    right_terms.push_back({dim.size, dim.reversed ? -step : step});
    if (dim.reversed) right.offset += (dim.size - 1) * step;
  }
  const Axis::Digit& split = conv.batch_groups > 1 ? rows[0] : left_terms[0];
  left.batches.add({product.batches, split.extent * split.stride, Dims(left.edges.size())});
  right.batches.add({product.batches, columns * weights.strides[conv.kernel_output_feature]});
  for (Axis::Digit& digit : rows) digit.steps.resize(left.edges.size());
  for (Axis::Digit& digit : left_terms) digit.steps.resize(left.edges.size());

  Dims order = count_to(std::ssize(left_terms));
  if (product.is_for_tensor_cores) std::ranges::rotate(order, order.begin() + 1);
  left.terms = axis_of(left_terms, order);
  right.terms = axis_of(right_terms, order);
  set_lines(product, 0, rows, joined({conv.output_batch}, conv.output_spatial));
  set_lines(product, 1, {{columns, weights.strides[conv.kernel_output_feature]}}, {conv.output_feature});
  product.tree = tree_for(product, features * stretto::product(pick(kernel, conv.kernel_spatial)));
}

}  // namespace

void Axis::add(Digit digit) {
  if (digit.extent == 1) return;
  const auto continues = [&](int64_t outer, int64_t inner) { return outer == digit.extent * inner; };
  if (!digits.empty() && continues(digits.back().stride, digit.stride) &&
      std::ranges::equal(digits.back().steps, digit.steps, continues)) {
    digit.extent *= digits.back().extent;
    digits.pop_back();
  }
  digits.push_back(std::move(digit));
}

// A stride of 0 is that of a dimension with holes, which an edge gives.
int64_t Axis::distance() const {
  return digits.empty() ? INT64_MAX : digits.back().stride == 0 ? INT32_MAX : std::abs(digits.back().stride);
}

bool Matrix::has_adjacent_terms() const {
  if (terms.distance() == 1 && lines.distance() == 1) return terms.digits.back().extent >= lines.digits.back().extent;
  return terms.distance() <= lines.distance();
}

int64_t Matrix::run_along(const Axis& axis, int64_t most) const {
  if (axis.digits.empty()) return 1;
  const Axis::Digit& last = axis.digits.back();
  if (last.stride != 1 || std::ranges::any_of(last.steps, [](int64_t step) { return step != 0; })) return 1;
  int64_t run = std::gcd(most, offset);
  for (const Axis* any : {&batches, &lines, &terms}) {
    for (const Axis::Digit& digit : any->digits) run = std::gcd(run, &digit == &last ? digit.extent : digit.stride);
  }
  for (const Edge& edge : edges) run = std::gcd(run, edge.stride);
  return run;
}

int64_t TermTree::longest_leaf() const {
  // One branch may end a level early, with a full leaf.
  if (depth > 0 && terms >> (depth - 1) == kLeafTerms) return kLeafTerms;
  int64_t length = terms;
  for (int level = 0; level < depth; ++level) length = round_up(first_half(length), grain);
  return length;
}

int MatrixProduct::index_bits() const {
  auto reach = static_cast<double>(std::max({batches * tree.leaves(), lines[0], lines[1], tree.terms}) + kMostOverhang);
  for (const Matrix& matrix : operands) {
    double sum = std::abs(static_cast<double>(matrix.offset));
    for (const Axis* axis : {&matrix.batches, &matrix.lines, &matrix.terms}) {
      const int64_t overhang = axis != &matrix.batches && axis->is_linear() ? kMostOverhang : 0;
      for (const Axis::Digit& digit : axis->digits) {
        double step = std::abs(static_cast<double>(digit.stride));
        for (int64_t along_edge : digit.steps) step += static_cast<double>(along_edge);
        sum += step * static_cast<double>(digit.extent + overhang);
      }
    }
    for (const Edge& edge : matrix.edges) {
      sum += std::abs(static_cast<double>(edge.start)) + static_cast<double>(edge.dilation) +
             static_cast<double>(edge.extent) * static_cast<double>(edge.stride + 1);
    }
    reach = std::max(reach, sum);
  }
  return reach < INT32_MAX ? 32 : 64;
}

std::optional<MatrixProduct> matrices_of(const Instruction& operation) {
  MatrixProduct product{operation.operands[0]->shape.type, operation.shape.type};
  const ElementType operand = product.operand_type, sum = product.sum_type;
  const bool widens = ((operand == kBF16 || operand == kF16) && sum == kF32) || (operand == kS8 && sum == kS32);
  if (!widens && (operand != sum || is_complex(operand) || bit_width(operand) < 32)) return std::nullopt;
  product.is_for_tensor_cores = widens || is_tf32_dot(operation);
  operation.is(Opcode::kDot) ? describe_dot(operation, product) : describe_convolution(operation, product);
  return product;
}

}  // namespace stretto::cuda
