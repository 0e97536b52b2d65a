#include <cmath>

#include "ir/shape_inference.h"
#include "random/kinds.h"

namespace stretto::random {
namespace {

using enum Opcode;
using enum ElementType;

constexpr int64_t kMostMultiplications = 30'000'000;

ElementType product_type(Random& random, ElementType operand) {
  if (operand == kPred || random.percent(bit_width(operand) < 32 ? 45 : 92)) return operand;
  if (is_complex(operand)) return kC128;
  if (is_integer(operand)) return random.one_of({kS32, kS32, kS32, kS64});
  return is_narrow_float(operand) ? kF32 : random.one_of({kF64, kF32, kBF16});
}

// How many times over `elements` may be used, within the budgets of time and memory.
int64_t room_for(const Scope& scope, int64_t elements, int64_t multiplications) {
  return std::max<int64_t>(std::min(2 * scope.setting.elements / std::max<int64_t>(elements, 1),
                                    kMostMultiplications / std::max<int64_t>(multiplications * scope.runs, 1)),
                           1);
}

// Any dimensions in any order.
Values general_dot(Scope& scope) {
  Random& random = scope.random;
  Value lhs = scope.any(1);
  const Dims& lhs_dims = lhs->shape.dims;
  Dims batch, contracting, free;
  for (int64_t dim : random.shuffled(count_to(lhs->shape.rank()))) {
    const bool contracts = random.percent(contracting.empty() ? 85 : 20);
    (contracts ? contracting : random.percent(30) ? batch : free).push_back(dim);
  }
  const Dims paired = pick(lhs_dims, joined(batch, contracting));
  const int64_t per_column = std::max(product(paired), product(pick(lhs_dims, joined(batch, free))));
  const int64_t free_rank = lhs->shape.rank() >= 5 ? 0 : random.one_of({0, 1, 1, 1, 2});
  const Dims columns = random_dims(random, free_rank, room_for(scope, per_column, lhs->shape.elements()));
  const Dims order = random.shuffled(count_to(std::ssize(paired) + free_rank));
  const Dims places = inverse_permutation(order);
  const Shape rhs_shape{lhs->shape.type, pick(joined(paired, columns), order)};
  Value rhs =
      random.percent(50) ? scope.like(rhs_shape) : weights(scope, rhs_shape, product(pick(lhs_dims, contracting)));
  const auto contracting_places = places.begin() + std::ssize(batch);
  DotDims dims{batch, Dims(places.begin(), contracting_places), contracting,
               Dims(contracting_places, contracting_places + std::ssize(contracting))};
  if (random.percent(40)) {
    std::swap(lhs, rhs);
    dims = {dims.rhs_batch, dims.lhs_batch, dims.rhs_contracting, dims.lhs_contracting};
  }
  return {scope.dot(lhs, rhs, dims, product_type(random, rhs_shape.type))};
}

// x·W, then perhaps a bias and an activation.
Value dense_layer(Scope& scope, Value input) {
  Random& random = scope.random;
  const Shape& shape = input->shape;
  const int64_t terms = shape.dims.back();
  const int64_t rows = product(std::span(shape.dims).first(shape.rank() - 1));
  const int64_t columns = random_dims(random, 1, room_for(scope, std::max(rows, terms / 4), shape.elements()))[0];
  const bool is_transposed = random.percent(30);
  Value matrix = weights(scope, {shape.type, is_transposed ? Dims{columns, terms} : Dims{terms, columns}}, terms);
  const DotDims dims{{}, {}, {shape.rank() - 1}, {is_transposed ? 1 : 0}};
  Value output = scope.dot(input, matrix, dims, product_type(random, shape.type));
  if (random.percent(60)) {
    Value bias = scope.fresh({output->shape.type, {columns}});
    output = scope.binary(kAdd, output, scope.broadcast(bias, output->shape.dims, {shape.rank() - 1}));
  }
  if (random.percent(40)) return output;
  return random.percent(50) ? scope.unary(kTanh, output) : scope.with_number(kMaximum, output, 0);
}

Values dense_layers(Scope& scope) {
  Value value = dense_layer(scope, scope.any_float(scope.random.one_of({1, 2, 2, 2})));
  if (scope.random.percent(60)) return {value};
  if (scope.random.percent(30)) scope.offer(value);
  return {dense_layer(scope, value)};
}

// Where the batch, the features and then each spatial dimension lie.
Dims random_layout(Random& random, int64_t spatial_rank) {
  const int64_t way = random.below(4);
  Dims channels_first = count_to(spatial_rank + 2);
  if (way == 0) return random.shuffled(channels_first);
  if (way == 1) return channels_first;
  return joined({0, spatial_rank + 1}, Dims(channels_first.begin() + 1, channels_first.end() - 1));
}

Value image(Scope& scope, const Dims& layout) {
  Random& random = scope.random;
  const int64_t batch = std::min<int64_t>(random.one_of({1, 1, 2, 3, 4}), scope.setting.elements / 4);
  const int64_t features = random_extent(random, std::min<int64_t>(scope.setting.elements / batch / 4, 70));
  const int64_t pixels = std::min<int64_t>(scope.setting.elements / batch / features, 3000);
  const Dims dims = joined({batch, features}, random_dims(random, std::ssize(layout) - 2, pixels));
  return scope.like({scope.some_type(), pick(dims, inverse_permutation(layout))});
}

void assign_layout(const Dims& layout, int64_t& first, int64_t& second, Dims& spatial) {
  first = layout[0];
  second = layout[1];
  spatial.assign(layout.begin() + 2, layout.end());
}

Values convolution(Scope& scope) {
  Random& random = scope.random;
  Value input = random.percent(35) ? scope.at_most(scope.any(3), 30'000) : nullptr;
  const int64_t spatial_rank = input != nullptr ? input->shape.rank() - 2 : random.one_of({0, 1, 1, 2, 2, 2, 2, 2, 3});
  const Dims layout = random_layout(random, spatial_rank);
  if (input == nullptr) input = image(scope, layout);
  const Dims dims = pick(input->shape.dims, layout);

  Convolution conv;
  if (random.percent(25)) {
    conv.feature_groups = random.percent(50) ? std::max<int64_t>(dims[1], 1) : random.divisor_of(dims[1]);
  } else if (random.percent(15)) {
    conv.batch_groups = random.divisor_of(dims[0]);
  }
  const int64_t groups = conv.feature_groups * conv.batch_groups;
  Dims kernel_dims = {0, dims[1] / conv.feature_groups};
  int64_t terms = kernel_dims[1];
  int64_t outputs = dims[0] * conv.feature_groups;
  for (int64_t i = 0; i < spatial_rank; ++i) {
    WindowDim& window =
        conv.window.emplace_back(random_window(random, dims[2 + i], 1200 / std::max<int64_t>(terms, 20)));
    window.reversed = random.percent(10);
    kernel_dims.push_back(window.size);
    terms *= window.size;
    outputs *= window_positions(dims[2 + i], window);
  }
  if (!scope.has_room_for({outputs / 2}) || outputs * terms * scope.runs > kMostMultiplications / 10) return {};
  const int64_t most_features = std::min<int64_t>(room_for(scope, outputs, outputs * terms), 70);
  kernel_dims[0] = groups * (groups > 1 && random.percent(50) ? 1 : random_extent(random, most_features));

  const Dims hwio = joined({spatial_rank + 1, spatial_rank}, count_to(spatial_rank));
  const Dims kernel_layout = random.percent(50) ? hwio : random_layout(random, spatial_rank);
  assign_layout(layout, conv.input_batch, conv.input_feature, conv.input_spatial);
  assign_layout(kernel_layout, conv.kernel_output_feature, conv.kernel_input_feature, conv.kernel_spatial);
  assign_layout(random.percent(70) ? layout : random_layout(random, spatial_rank), conv.output_batch,
                conv.output_feature, conv.output_spatial);
  Value kernel = weights(scope, {input->shape.type, pick(kernel_dims, inverse_permutation(kernel_layout))}, terms);
  Value output = scope.make(kConvolution, Shape{product_type(random, input->shape.type)}, {input, kernel}, conv);
  output->shape = infer_shape(*output);
  return {output};
}

}  // namespace

Value weights(Scope& scope, const Shape& shape, int64_t terms) {
  const bool has_range = bit_width(shape.type) >= 16 && terms > 0;
  return scope.fresh(shape, {.scale = has_range ? 1 / std::sqrt(static_cast<double>(terms)) : 1});
}

std::vector<Kind> contraction_kinds() {
  return {{"dot", 40, general_dot}, {"dense", 25, dense_layers}, {"convolution", 28, convolution}};
}

}  // namespace stretto::random
