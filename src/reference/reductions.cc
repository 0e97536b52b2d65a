// Each operation here combines whole rows at a time, where a row holds one term for each output.
#include <bit>

#include "numerics/identity.h"
#include "numerics/sum_order.h"
#include "reference/array_function.h"
#include "reference/operations.h"
#include "reference/views.h"

namespace stretto::reference {
namespace {

// Term t of the outputs is the view `row`, moved by `starts[t]`.
class Terms {
 public:
  Terms(View row, Dims starts) : row_(std::move(row)), to_(View::dense(row_.dims)), starts_(std::move(starts)) {}

  int64_t count() const { return std::ssize(starts_); }
  const Dims& output_dims() const { return row_.dims; }
  int64_t outputs() const { return product(row_.dims); }

  void read(const Literal& source, int64_t term, Literal& rows, int64_t row) {
    row_.offset = starts_[term];
    to_.offset = row * outputs();
    copy_view(source, row_, rows, to_);
  }

 private:
  View row_;
  View to_;
  Dims starts_;
};

class TreeReduction {
 public:
  // `source` is in the accumulator's type.
  TreeReduction(Opcode combiner, Literal source, Terms terms, Literal init)
      : source_(std::move(source)),
        terms_(std::move(terms)),
        init_(std::move(init)),
        identity_(identity_of(combiner, source_.shape().type)),
        combine_(ArrayFunction::binary(combiner, source_.shape().type)) {}

  Literal run() {
    Literal total = filled(converted(init_, source_.shape().type), terms_.output_dims());
    combine_.combine_into(total.data(), subtree(0, terms_.count()).data(), terms_.outputs());
    return converted(total, init_.shape().type);
  }

 private:
  // The first row of the result holds the value.
  Literal subtree(int64_t first, int64_t count) {
    if (count <= kLeafTerms) return leaf(first, count);
    const int64_t half = first_half(count);
    Literal total = subtree(first, half);
    combine_.combine_into(total.data(), subtree(first + half, count - half).data(), terms_.outputs());
    return total;
  }

  Literal leaf(int64_t first, int64_t count) {
    // Lanes that get no term hold the identity, and so can be left out.
    const auto lane_count = static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min(count, kLeafLanes)));
    const int64_t outputs = terms_.outputs();
    Literal lanes = filled(identity_, {lane_count, outputs});
    Literal rows(lanes.shape());
    for (int64_t done = 0; done < count; done += lane_count) {
      const int64_t used = std::min(lane_count, count - done);
      for (int64_t lane = 0; lane < used; ++lane) terms_.read(source_, first + done + lane, rows, lane);
      combine_.combine_into(lanes.data(), rows.data(), used * outputs);
    }
    for (int64_t half = lane_count / 2; half > 0; half /= 2) {
      combine_.combine_into(lanes.data(), element_at(lanes, half * outputs), half * outputs);
    }
    return lanes;
  }

  Literal source_;
  Terms terms_;
  Literal init_;
  Literal identity_;
  ArrayFunction combine_;
};

Literals fold(const Computation& body, std::span<const Literal> sources, Terms terms, std::span<const Literal> inits) {
  Literals totals;
  Literals rows;
  std::vector<const std::byte*> inputs;
  std::vector<std::byte*> outputs;
  for (const Literal& init : inits) {
    outputs.push_back(totals.emplace_back(filled(init, terms.output_dims())).data());
    inputs.push_back(outputs.back());
  }
  for (const Literal& total : totals) inputs.push_back(rows.emplace_back(total.shape()).data());
  ArrayFunction combine(body);
  for (int64_t term = 0; term < terms.count(); ++term) {
    for (size_t array = 0; array < sources.size(); ++array) terms.read(sources[array], term, rows[array], 0);
    combine.run(inputs, outputs, terms.outputs());
  }
  return totals;
}

Padding padding_of(const Window& window) {
  Padding padding;
  for (const WindowDim& dim : window.dims) {
    padding.low.push_back(dim.low);
    padding.high.push_back(dim.high);
    padding.interior.push_back(dim.base_dilation - 1);
  }
  return padding;
}

Terms window_terms(const Window& window, const Dims& padded_dims, const Dims& output_dims) {
  View row{output_dims, row_major_strides(padded_dims)};
  View places = row;
  for (size_t dim = 0; dim < window.dims.size(); ++dim) {
    row.strides[dim] *= window.dims[dim].stride;
    places.strides[dim] *= window.dims[dim].window_dilation;
    places.dims[dim] = window.dims[dim].size;
  }
  return {row, places.offsets()};
}

// Scans the rows of a matrix in place, left to right within each block.
void scan_within_blocks(ArrayFunction& combine, Literal& rows, int64_t block) {
  const int64_t width = rows.shape().dims[1];
  for (int64_t row = 0; row < rows.shape().dims[0]; ++row) {
    if (row % block == 0) continue;
    std::byte* current = element_at(rows, row * width);
    combine.combine(element_at(rows, (row - 1) * width), current, current, width);
  }
}

void scan_by_blocks(ArrayFunction& combine, Literal& rows) {
  scan_within_blocks(combine, rows, kCumulativeBlock);
  const int64_t length = rows.shape().dims[0];
  const int64_t width = rows.shape().dims[1];
  if (length <= kCumulativeBlock) return;
  const int64_t earlier_blocks = (length - 1) / kCumulativeBlock;
  Literal totals =
      materialized(rows, {{earlier_blocks, width}, {kCumulativeBlock * width, 1}, (kCumulativeBlock - 1) * width});
  scan_by_blocks(combine, totals);
  for (int64_t row = kCumulativeBlock; row < length; ++row) {
    std::byte* current = element_at(rows, row * width);
    combine.combine(element_at(totals, (row / kCumulativeBlock - 1) * width), current, current, width);
  }
}

Literal scan_rows(const Computation& body, Literal rows) {
  const std::optional<Opcode> combiner = tree_combiner(body);
  if (!combiner) {
    ArrayFunction combine(body);
    scan_within_blocks(combine, rows, rows.shape().dims[0]);
    return rows;
  }
  Literal carried = converted(rows, accumulator_type(*combiner, rows.shape().type));
  ArrayFunction combine = ArrayFunction::binary(*combiner, carried.shape().type);
  scan_by_blocks(combine, carried);
  return converted(carried, rows.shape().type);
}

}  // namespace

Literals reduce(const Instruction& instruction, const Literals& operands) {
  const std::span sources = std::span(operands).first(operands.size() / 2);
  const std::span inits = std::span(operands).last(operands.size() / 2);
  const Shape& shape = sources[0].shape();
  const View input = View::dense(shape.dims);
  Terms terms(input.picked(other_dims(shape.rank(), instruction.dimensions())),
              input.picked(instruction.dimensions()).offsets());
  const std::optional<Opcode> combiner = tree_combiner(instruction.body());
  if (!combiner) return fold(instruction.body(), sources, std::move(terms), inits);
  Literal source = converted(sources[0], accumulator_type(*combiner, shape.type));
  return {TreeReduction(*combiner, std::move(source), std::move(terms), inits[0]).run()};
}

Literals reduce_window(const Instruction& instruction, const Literals& operands) {
  const auto& window = instruction.get<Window>();
  const std::span inits = std::span(operands).last(operands.size() / 2);
  const std::optional<Opcode> combiner = tree_combiner(instruction.body());
  Literals sources;
  for (size_t array = 0; array < inits.size(); ++array) {
    const ElementType type = inits[array].shape().type;
    const Literal filler = combiner ? identity_of(*combiner, accumulator_type(*combiner, type)) : inits[array];
    sources.push_back(padded(converted(operands[array], filler.shape().type), filler, padding_of(window)));
  }
  Terms terms = window_terms(window, sources[0].shape().dims, instruction.shape.result(0).dims);
  if (!combiner) return fold(instruction.body(), sources, std::move(terms), inits);
  return {TreeReduction(*combiner, sources[0], std::move(terms), inits[0]).run()};
}

Literal cumulative(const Instruction& instruction, const Literal& operand) {
  const auto& [dim, backwards] = instruction.get<Cumulative>();
  const Shape& shape = operand.shape();
  View in_scan_order = View::dense(shape.dims).picked(joined({dim}, other_dims(shape.rank(), {dim})));
  if (backwards) in_scan_order = in_scan_order.reversed(0);
  const Shape matrix{shape.type, {shape.dims[dim], shape.elements() / shape.dims[dim]}};
  const Literal rows = scan_rows(instruction.body(), materialized(operand, in_scan_order).reshaped(matrix));
  Literal result(shape);
  copy_view(rows, View::dense(in_scan_order.dims), result, in_scan_order);
  return result;
}

}  // namespace stretto::reference
