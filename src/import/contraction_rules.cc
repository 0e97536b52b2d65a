// Dots and convolutions. Their `precision_config` asks for nothing that is not always given.
#include "import/rules.h"
#include "ir/canonical.h"

namespace stretto::bytecode {
namespace {

// An algorithm of several steps splits its factors so as to come near f32, which is then the better choice.
Value round_factor(Site& site, Value factor, std::string_view attribute) {
  const Type& precision = site.attribute(attribute).type();
  if (site.integer("num_primitive_operations") > 1) return site.convert(factor, ElementType::kF32);
  if (precision.kind != Type::Kind::kTensorFloat32) return site.convert(factor, precision.as_element());
  constexpr Precision kTensorFloat32{.exponent_bits = 8, .mantissa_bits = 10};
  return site.make(Opcode::kReducePrecision, {site.convert(factor, ElementType::kF32)}, kTensorFloat32);
}

Values dot_general(Site& site) {
  DotDims dims{site.integers("lhs_batching_dimensions"), site.integers("rhs_batching_dimensions"),
               site.integers("lhs_contracting_dimensions"), site.integers("rhs_contracting_dimensions")};
  Value lhs = site.operand(0);
  Value rhs = site.operand(1);
  ElementType sum_type = site.shape().type;
  const std::optional<Attribute> accumulation = site.find_attribute("accumulation_type");
  if (accumulation && accumulation->type().kind != Type::Kind::kNone && !is_complex(sum_type)) {
    lhs = round_factor(site, lhs, "lhs_precision_type");
    rhs = round_factor(site, rhs, "rhs_precision_type");
    sum_type = accumulation->type().as_element();
  }
  return {site.convert(canonical::dot(site, lhs, rhs, std::move(dims), sum_type), site.shape().type)};
}

Values dot(Site& site) {
  DotDims dims{.lhs_contracting = {site.operand(0)->shape.rank() - 1}, .rhs_contracting = {0}};
  return {canonical::dot(site, site.operand(0), site.operand(1), std::move(dims), site.shape().type)};
}

Values convolution(Site& site) {
  return {canonical::convolution(site, site.operand(0), site.operand(1), read_convolution(site), site.shape())};
}

constexpr NamedRule kRules[] = {{"convolution", convolution}, {"dot", dot}, {"dot_general", dot_general}};

}  // namespace

std::span<const NamedRule> contraction_rules() { return kRules; }

Convolution read_convolution(const Site& site) {
  Convolution convolution{
      .input_batch = site.integer("input_batch_dimension"),
      .input_feature = site.integer("input_feature_dimension"),
      .kernel_input_feature = site.integer("kernel_input_feature_dimension"),
      .kernel_output_feature = site.integer("kernel_output_feature_dimension"),
      .output_batch = site.integer("output_batch_dimension"),
      .output_feature = site.integer("output_feature_dimension"),
      .input_spatial = site.integers("input_spatial_dimensions"),
      .kernel_spatial = site.integers("kernel_spatial_dimensions"),
      .output_spatial = site.integers("output_spatial_dimensions"),
      .feature_groups = site.integer("feature_group_count"),
      .batch_groups = site.integer("batch_group_count"),
  };
  const size_t rank = convolution.kernel_spatial.size();
  convolution.window = read_window(site, rank, {"", "window_strides", "lhs_dilation", "rhs_dilation"});
  const Dims reversed = site.integers("window_reversal");
  for (size_t dim = 0; dim < rank; ++dim) {
    convolution.window[dim].size = entry_of(site.operand(1)->shape.dims, convolution.kernel_spatial[dim], "dimension");
    convolution.window[dim].reversed = entry_of(reversed, dim, "window dimension") != 0;
  }
  return convolution;
}

}  // namespace stretto::bytecode
