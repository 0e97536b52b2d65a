#include "cpu/routine_call.h"

#include <cmath>

#include "passes/fuse_routines.h"
#include "passes/fusibility.h"
#include "passes/views.h"

namespace stretto::cpu {
namespace {

// Each tile of a dot streams the whole of the other operand, and packs it too unless that is done.
constexpr int64_t kLeastRows = 48;
constexpr int64_t kLeastRowsToPack = 192;
constexpr int64_t kLeastRowsToWiden = 384;
constexpr int64_t kCheaplyPackedBytes = 64 << 10;
constexpr int64_t kLeastScannedRows = 8;

}  // namespace

RoutineCall::RoutineCall(const Instruction& fusion) : operation_(routine_operation(fusion.body())) {
  const size_t operands = operation_.operands.size();
  for (const Strides& array : routine_strides(fusion.body())) {
    const size_t i = views_.size();
    const Shape& shape = i < operands ? operation_.operands[i]->shape : operation_.shape.result(i - operands);
    views_.push_back({shape.type, shape.dims, array.strides});
    offsets_.push_back(array.offset);
  }

  if (operation_.is(Opcode::kDot)) find_independent_dot_dims();
  const int64_t scanned = operation_.is(Opcode::kCumulative) ? operation_.get<Cumulative>().dim : 0;
  for (int64_t dim = 0; dim < scanned; ++dim) {
    if (views_[0].dims[dim] > 1)
      independent_.push_back({{dim, dim}, views_[0].dims[dim], dim == scanned - 1 ? kLeastScannedRows : 1});
  }
}

// The batch dimensions, then the left's free ones.
void RoutineCall::find_independent_dot_dims() {
  const auto& dims = operation_.get<DotDims>();
  const View& lhs = views_[0];
  const View& rhs = views_[1];
  const auto batch = static_cast<int64_t>(dims.lhs_batch.size());
  for (int64_t i = 0; i < batch; ++i)
    independent_.push_back({{dims.lhs_batch[i], dims.rhs_batch[i], i}, views_[2].dims[i]});

  const int64_t rhs_bytes = product(rhs.dims) / product(pick(rhs.dims, dims.rhs_batch)) * byte_width(rhs.type);
  const auto rhs_rank = static_cast<int64_t>(rhs.dims.size());
  const bool in_panels = rhs_rank > 1 && !dims.rhs_contracting.empty() && dims.rhs_contracting.back() == rhs_rank - 2 &&
                         rhs.dims.back() <= 64 && rhs.strides == row_major_strides(rhs.dims);
  int64_t least_rows = in_panels ? kLeastRows : kLeastRowsToPack;
  if (rhs.type != views_[2].type) least_rows = kLeastRowsToWiden;
  if (rhs_bytes <= kCheaplyPackedBytes) least_rows = kLeastRows;
  const Dims free = other_dims(static_cast<int64_t>(lhs.dims.size()), joined(dims.lhs_batch, dims.lhs_contracting));
  int64_t inner_rows = product(pick(lhs.dims, free));
  for (int64_t i = 0; i < free.size(); ++i) {
    inner_rows /= lhs.dims[free[i]];
    independent_.push_back({{free[i], -1, batch + i}, lhs.dims[free[i]], ceil_div(least_rows, inner_rows)});
  }
  std::erase_if(independent_, [](const Independent& dimension) { return dimension.extent == 1; });
}

double RoutineCall::operations(const Machine& machine) const {
  const View& result = views_.back();
  const auto elements =
      static_cast<double>(std::max(product(result.dims), operation_.is(Opcode::kTopK) ? product(views_[0].dims) : 0));
  const double vectors = elements * byte_width(result.type) / machine.vector_bytes();
  switch (operation_.opcode) {
    case Opcode::kDot:
      return vectors * static_cast<double>(term_count(operation_));
    case Opcode::kConvolution: {
      const int64_t terms =
          product(views_[1].dims) / views_[1].dims[operation_.get<Convolution>().kernel_output_feature];
      return vectors * static_cast<double>(terms);
    }
    case Opcode::kCumulative:
    case Opcode::kTranspose:
      return 12 * vectors;
    default:
      return 30 * vectors * std::log2(2 + elements);
  }
}

Footprint RoutineCall::footprint(const std::vector<int>& values, const Machine& machine) const {
  Footprint footprint{.operations = operations(machine)};
  for (const Independent& dimension : independent_)
    footprint.dimensions.push_back({dimension.extent, dimension.least_step});
  for (size_t array = 0; array < views_.size(); ++array) {
    const View& view = views_[array];
    const int64_t unit = byte_width(view.type);
    Footprint::Touch touch{values[array], array >= operation_.operands.size(), first_byte(array), unit};
    for (int64_t dim = 0; dim < view.dims.size(); ++dim) {
      if (view.dims[dim] == 1) continue;
      const auto found =
          std::ranges::find_if(independent_, [&](const Independent& it) { return it.dims[array] == dim; });
      const int dimension = found == independent_.end() ? -1 : static_cast<int>(found - independent_.begin());
      touch.terms.push_back({dimension, view.strides[dim] * unit, view.dims[dim]});
    }
    footprint.touches.push_back(std::move(touch));
  }
  return footprint;
}

std::unique_ptr<Routine> RoutineCall::plan(const std::vector<int>& axes, int64_t length, const Machine& machine,
                                           const Knobs& knobs) const {
  std::vector<View> views = views_;
  for (int axis : axes) {
    for (size_t array = 0; array < views.size(); ++array) {
      const int64_t dim = independent_[axis].dims[array];
      if (dim >= 0) views[array].dims[dim] = axis == axes.back() ? length : 1;
    }
  }
  Machine share = machine;
  if (!axes.empty()) share.threads = 1;
  return make_routine(operation_, views, share, knobs);
}

}  // namespace stretto::cpu
