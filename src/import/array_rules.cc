// The operations on arrays that the graph has too, in their own or a canonical form.
#include "base/error.h"
#include "import/rules.h"
#include "ir/canonical.h"

namespace stretto::bytecode {
namespace {

Values constant(Site& site) {
  return {site.broadcast(site.constant(site.translator.constant(site.attribute("value"))), site.shape().dims)};
}

Values compare(Site& site) {
  using enum Direction;
  constexpr int64_t kTotalOrder = 2;
  const Comparison comparison{site.enumerator<Direction>("comparison_direction", {kEq, kNe, kGe, kGt, kLe, kLt}),
                              site.integer("compare_type") == kTotalOrder && is_float(site.operand(0)->shape.type)};
  return {site.make(Opcode::kCompare, site.operands, comparison)};
}

Values reduce_precision(Site& site) {
  const Precision precision{static_cast<int>(site.integer("exponent_bits")),
                            static_cast<int>(site.integer("mantissa_bits"))};
  return {site.make(Opcode::kReducePrecision, site.operands, precision)};
}

Values convert(Site& site) { return {site.convert(site.operand(0), site.shape().type)}; }
Values bitcast(Site& site) { return {canonical::bitcast(site, site.operand(0), site.shape())}; }
Values iota(Site& site) { return {site.iota(site.shape(), site.integer("iota_dimension"))}; }
Values reshape(Site& site) { return {site.reshape(site.operand(0), site.shape().dims)}; }
Values transpose(Site& site) { return {site.transpose(site.operand(0), site.integers("permutation"))}; }
Values concatenate(Site& site) { return {site.concatenate(site.operands, site.integer("dimension"))}; }

Values broadcast_in_dim(Site& site) {
  return {canonical::broadcast(site, site.operand(0), site.shape().dims, site.integers("broadcast_dimensions"))};
}

// Adds leading dimensions.
Values broadcast(Site& site) {
  Dims placement = count_to(site.operand(0)->shape.rank());
  for (int64_t& dim : placement) dim += site.shape().rank() - std::ssize(placement);
  return {site.broadcast(site.operand(0), site.shape().dims, placement)};
}

Values reverse(Site& site) {
  Dims dims = site.integers("dimensions");
  std::sort(dims.begin(), dims.end());
  return {dims.empty() ? site.operand(0) : site.make(Opcode::kReverse, site.operands, Dimensions{std::move(dims)})};
}

Values slice(Site& site) {
  return {site.slice(site.operand(0), site.integers("start_indices"), site.integers("limit_indices"),
                     site.integers("strides"))};
}

Values pad(Site& site) {
  Padding padding{site.integers("edge_padding_low"), site.integers("edge_padding_high"),
                  site.integers("interior_padding")};
  return {site.pad(site.operand(0), site.operand(1), std::move(padding))};
}

Values dynamic_slice(Site& site) {
  return {site.dynamic_slice(site.operand(0), site.operands_from(1), site.shape().dims)};
}

Values dynamic_update_slice(Site& site) { return {site.make(Opcode::kDynamicUpdateSlice, site.operands)}; }

// Older versions of gather and scatter have no batching dimensions.
Dims integers_or_none(const Site& site, std::string_view name) {
  const std::optional<Attribute> attribute = site.find_attribute(name);
  return attribute ? attribute->integers() : Dims{};
}

// The sizes are read off the result, so that they may as well be given by an operand.
Dims slice_sizes(const Site& site, const Indexing& indexing) {
  Dims sizes = site.operand(0)->shape.dims;
  size_t window = 0;
  for (int64_t dim = 0; dim < std::ssize(sizes); ++dim) {
    const bool is_dropped = contains(indexing.collapsed_dims, dim) || contains(indexing.operand_batching_dims, dim);
    sizes[dim] = is_dropped
                     ? std::min<int64_t>(sizes[dim], 1)
                     : entry_of(site.shape().dims, entry_of(indexing.window_dims, window++, "offset"), "dimension");
  }
  return sizes;
}

Values gather(Site& site) {
  Indexing indexing{site.integers("offset_dims"), site.integers("collapsed_slice_dims"),
                    site.integers("start_index_map"), integers_or_none(site, "operand_batching_dims"),
                    integers_or_none(site, "start_indices_batching_dims")};
  indexing.slice_sizes = slice_sizes(site, indexing);
  return {
      canonical::gather(site, site.operand(0), site.operand(1), std::move(indexing), site.integer("index_vector_dim"))};
}

std::unique_ptr<Computation> only_region(Site& site) {
  Builder::Bodies bodies = site.translator.translate_closed_regions(site);
  return std::move(entry_of(bodies, 0, "region"));
}

Values scatter(Site& site) {
  Indexing indexing{site.integers("update_window_dims"), site.integers("inserted_window_dims"),
                    site.integers("scatter_dims_to_operand_dims"), integers_or_none(site, "input_batching_dims"),
                    integers_or_none(site, "scatter_indices_batching_dims")};
  return canonical::scatter(site, site.operands, std::move(indexing), site.integer("index_vector_dim"),
                            *only_region(site));
}

Values reduce(Site& site) {
  return canonical::reduce(site, site.operands, site.integers("dimensions"), *only_region(site));
}

Values reduce_window(Site& site) {
  Window window{read_window(site, site.shape().rank(),
                            {"window_dimensions", "window_strides", "base_dilations", "window_dilations"})};
  return canonical::reduce_window(site, site.operands, std::move(window), *only_region(site));
}

Values select_and_scatter(Site& site) {
  Window window{read_window(site, site.shape().rank(), {"window_dimensions", "window_strides"})};
  const Builder::Bodies bodies = site.translator.translate_closed_regions(site);
  const Computation& scatter = *entry_of(bodies, 1, "region");
  return {canonical::select_and_scatter(site, site.operands, std::move(window), *bodies[0], scatter)};
}

Values sort(Site& site) { return canonical::sort(site, site.operands, site.integer("dimension"), *only_region(site)); }

Values map(Site& site) {
  const Closure closure = site.translator.translate_regions(site);
  Values operands = site.operands;
  for (Value captured : closure.captures) operands.push_back(site.broadcast(captured, site.shape().dims));
  return canonical::map(site, operands, *entry_of(closure.bodies, 0, "region"));
}

Values fft(Site& site) {
  using enum Fft::Kind;
  Fft fft{site.enumerator<Fft::Kind>("fft_type", {kFft, kIfft, kRfft, kIrfft}), site.integers("fft_length")};
  // Of a complex transform's lengths, only their number counts.
  const Dims& dims = site.operand(0)->shape.dims;
  if ((fft.kind == kFft || fft.kind == kIfft) && fft.lengths.size() <= dims.size())
    fft.lengths.assign(dims.end() - std::ssize(fft.lengths), dims.end());
  return {site.make(Opcode::kFft, site.operands, std::move(fft))};
}

Values cholesky(Site& site) {
  return {site.make(Opcode::kCholesky, site.operands, Triangular{.lower = site.integer("lower") != 0})};
}

Values triangular_solve(Site& site) {
  using enum Triangular::Transpose;
  const Triangular triangular{
      site.integer("lower") != 0, site.integer("left_side") != 0, site.integer("unit_diagonal") != 0,
      site.enumerator<Triangular::Transpose>("transpose_a", {kNone, kNone, kTranspose, kAdjoint})};
  return {site.make(Opcode::kTriangularSolve, site.operands, triangular)};
}

Values rng_bit_generator(Site& site) {
  using enum Generator::Algorithm;
  const Generator generator{site.enumerator<Generator::Algorithm>("rng_algorithm", {kDefault, kThreeFry, kPhilox})};
  return site.results(site.make(Opcode::kRngBitGenerator, Shape::of_results(site.shapes), site.operands, generator));
}

// As the result's shape is static, a dynamic form has no use for the operand that repeats it.
constexpr NamedRule kRules[] = {
    {"bitcast_convert", bitcast},
    {"broadcast", broadcast},
    {"broadcast_in_dim", broadcast_in_dim},
    {"cholesky", cholesky},
    {"compare", compare},
    {"concatenate", concatenate},
    {"constant", constant},
    {"convert", convert},
    {"dynamic_broadcast_in_dim", broadcast_in_dim},
    {"dynamic_gather", gather},
    {"dynamic_iota", iota},
    {"dynamic_reshape", reshape},
    {"dynamic_slice", dynamic_slice},
    {"dynamic_update_slice", dynamic_update_slice},
    {"fft", fft},
    {"gather", gather},
    {"iota", iota},
    {"map", map},
    {"pad", pad},
    {"reduce", reduce},
    {"reduce_precision", reduce_precision},
    {"reduce_window", reduce_window},
    {"reshape", reshape},
    {"reverse", reverse},
    {"rng_bit_generator", rng_bit_generator},
    {"scatter", scatter},
    {"select_and_scatter", select_and_scatter},
    {"slice", slice},
    {"sort", sort},
    {"transpose", transpose},
    {"triangular_solve", triangular_solve},
};

}  // namespace

std::span<const NamedRule> array_rules() { return kRules; }

std::vector<WindowDim> read_window(const Site& site, size_t rank, const WindowAttributes& names) {
  std::vector<WindowDim> window(rank);
  const auto read = [&](std::string_view name, int64_t WindowDim::* field) {
    if (name.empty()) return;
    const Dims values = site.integers(name);
    for (size_t dim = 0; dim < rank; ++dim) window[dim].*field = entry_of(values, dim, "window dimension");
  };
  read(names.sizes, &WindowDim::size);
  read(names.strides, &WindowDim::stride);
  read(names.base_dilations, &WindowDim::base_dilation);
  read(names.window_dilations, &WindowDim::window_dilation);
  const Dims padding = integers_or_none(site, "padding");
  for (size_t dim = 0; dim < rank && !padding.empty(); ++dim) {
    window[dim].low = entry_of(padding, 2 * dim, "padding");
    window[dim].high = entry_of(padding, 2 * dim + 1, "padding");
  }
  return window;
}

}  // namespace stretto::bytecode
