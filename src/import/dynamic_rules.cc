// Operations whose offsets or strides are operands, though their results have static shapes. They become gathers.
// JAX makes a shape-polymorphic program static before sending it, so these are rare.
#include "import/rules.h"
#include "ir/canonical.h"

namespace stretto::bytecode {
namespace {

constexpr ElementType kIndex = ElementType::kS64;

// Element `position`, in row-major order, of an array of integers.
Value element(Builder& builder, Value array, int64_t position) {
  Value flat = builder.reshape(array, {array->shape.elements()});
  return builder.convert(builder.reshape(builder.slice_along(flat, 0, position, position + 1), {}), kIndex);
}

Value with_scalar(Builder& builder, Opcode opcode, Value vector, Value scalar) {
  return canonical::elementwise(builder, opcode, {vector, scalar});
}

// The slices of `operand` at `positions` along `dim`, clamped.
Value take(Builder& builder, Value operand, int64_t dim, Value positions) {
  Indexing indexing{.window_dims = other_dims(operand->shape.rank(), {dim}),
                    .collapsed_dims = {dim},
                    .indexed_dims = {dim},
                    .slice_sizes = operand->shape.dims};
  entry_of(indexing.slice_sizes, dim, "dimension") = 1;
  return canonical::gather(builder, operand, positions, std::move(indexing), 1);
}

// Makes `dim` as long as `extent`, with element i at low + i * step and `filler` elsewhere.
Value spread(Builder& builder, Value operand, Value filler, int64_t dim, int64_t extent, Value low, Value step) {
  const int64_t size = entry_of(operand->shape.dims, dim, "dimension");
  const Shape vector{kIndex, {extent}};
  Value offsets = with_scalar(builder, Opcode::kSubtract, builder.iota(vector, 0), low);
  Value sources = with_scalar(builder, Opcode::kDivide, offsets, step);
  Value zeros = builder.full(vector, 0);
  Value is_on_step = builder.compare(Direction::kEq, with_scalar(builder, Opcode::kRemainder, offsets, step), zeros);
  Value is_element = builder.binary(Opcode::kAnd, is_on_step, builder.compare(Direction::kGe, offsets, zeros));

  // Whatever lies past the operand's end is clamped to the filler that is appended there.
  const Dims none(operand->shape.rank(), 0);
  Padding one_more{none, none, none};
  one_more.high[dim] = 1;
  Value positions = builder.select(is_element, sources, builder.full(vector, static_cast<double>(size)));
  return take(builder, builder.pad(operand, filler, std::move(one_more)), dim, positions);
}

Values dynamic_pad(Site& site) {
  Value padded = site.operand(0);
  for (int64_t dim = 0; dim < site.shape().rank(); ++dim) {
    Value low = element(site, site.operand(2), dim);
    Value interior = element(site, site.operand(4), dim);
    Value step = site.binary(Opcode::kAdd, interior, site.full({kIndex}, 1));
    padded = spread(site, padded, site.operand(1), dim, site.shape().dims[dim], low, step);
  }
  return {padded};
}

Values dynamic_conv(Site& site) {
  Convolution convolution = read_convolution(site);
  Value input = site.operand(0);
  Value zero = site.full({input->shape.type}, 0);
  for (int64_t i = 0; i < std::ssize(convolution.window); ++i) {
    WindowDim& window = convolution.window[i];
    const int64_t outputs =
        entry_of(site.shape().dims, entry_of(convolution.output_spatial, i, "dimension"), "dimension");
    const int64_t extent =
        outputs == 0 ? 0 : (outputs - 1) * window.stride + (window.size - 1) * window.window_dilation + 1;
    Value low = element(site, site.operand(2), 2 * i);
    Value step = site.constant(Literal::scalar(kIndex, window.base_dilation));
    input = spread(site, input, zero, entry_of(convolution.input_spatial, i, "dimension"), extent, low, step);
    window.base_dilation = 1;
  }
  return {canonical::convolution(site, input, site.operand(1), std::move(convolution), site.shape())};
}

Values real_dynamic_slice(Site& site) {
  Value sliced = site.operand(0);
  for (int64_t dim = 0; dim < site.shape().rank(); ++dim) {
    Value steps = site.iota({kIndex, {site.shape().dims[dim]}}, 0);
    Value offsets = with_scalar(site, Opcode::kMultiply, steps, element(site, site.operand(3), dim));
    sliced = take(site, sliced, dim, with_scalar(site, Opcode::kAdd, offsets, element(site, site.operand(1), dim)));
  }
  return {sliced};
}

Values get_dimension_size(Site& site) {
  const int64_t size = entry_of(site.operand(0)->shape.dims, site.integer("dimension"), "dimension");
  return {site.full(site.shape(), static_cast<double>(size))};
}

constexpr NamedRule kRules[] = {
    {"dynamic_conv", dynamic_conv},
    {"dynamic_pad", dynamic_pad},
    {"get_dimension_size", get_dimension_size},
    {"real_dynamic_slice", real_dynamic_slice},
};

}  // namespace

std::span<const NamedRule> dynamic_rules() { return kRules; }

}  // namespace stretto::bytecode
