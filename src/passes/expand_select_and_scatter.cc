// A reduce-window finds the place that each window selects, and the source is then combined into those places.
#include "passes/expand_rules.h"
#include "passes/patterns.h"
#include "passes/value_ranges.h"

namespace stretto {
namespace {

// The place of padding, and of the selection in a window that holds nothing else.
constexpr int64_t kNowhere = -1;

// On (value, place) pairs: keeps the earlier one where `select` holds, and never picks padding over an element.
std::unique_ptr<Computation> picking_body(const Computation& select, ElementType place_type) {
  auto body = std::make_unique<Computation>();
  Builder builder(*body);
  Value held = body->add_parameter(select.parameters[0]->shape);
  Value held_place = body->add_parameter({place_type});
  Value offered = body->add_parameter(held->shape);
  Value offered_place = body->add_parameter({place_type});
  Value nowhere = full_of_integer(builder, {place_type}, kNowhere);
  Value wins = builder.make(Opcode::kAnd, {builder.compare(Direction::kNe, held_place, nowhere),
                                           body->inline_copy(select, {held, offered})[0]});
  Value stays = builder.binary(Opcode::kOr, wins, builder.compare(Direction::kEq, offered_place, nowhere));
  body->results = {builder.select(stays, held, offered), builder.select(stays, held_place, offered_place)};
  return body;
}

// Each element's position in row-major order.
Value places_of(Builder& builder, const Dims& dims) {
  const bool is_huge = product(dims) > range_of_type(ElementType::kS32).high;
  const Shape shape{is_huge ? ElementType::kS64 : ElementType::kS32, dims};
  const Dims strides = row_major_strides(dims);
  Value places = full_of_integer(builder, shape, 0);
  for (int64_t dim = 0; dim < shape.rank(); ++dim) {
    Value offsets =
        builder.make(Opcode::kMultiply, {builder.iota(shape, dim), full_of_integer(builder, shape, strides[dim])});
    places = builder.binary(Opcode::kAdd, places, offsets);
  }
  return places;
}

bool windows_are_disjoint(const Window& window) {
  return std::all_of(window.dims.begin(), window.dims.end(), [](const WindowDim& dim) {
    return dim.base_dilation == 1 && (dim.size - 1) * dim.window_dilation < dim.stride;
  });
}

// Gives each element of an array of `dims` the value of the only window that it can be in, or `filler`.
Value spread_over_windows(Builder& builder, Value per_window, Value filler, const Window& window, const Dims& dims) {
  Dims split;
  Dims placement;
  Dims merged;
  Padding padding;
  for (size_t i = 0; i < dims.size(); ++i) {
    placement.push_back(std::ssize(split));
    split.insert(split.end(), {per_window->shape.dims[i], window.dims[i].stride});
    merged.push_back(per_window->shape.dims[i] * window.dims[i].stride);
    padding.low.push_back(-window.dims[i].low);
    padding.high.push_back(dims[i] + window.dims[i].low - merged[i]);
  }
  return builder.pad(builder.reshape(builder.broadcast(per_window, split, placement), merged), filler, padding);
}

}  // namespace

Value expand_select_and_scatter(Builder& builder, const Instruction& instruction, Value is_present) {
  Value operand = instruction.operands[0];
  Value source = instruction.operands[1];
  Value init = instruction.operands[2];
  const Window& window = instruction.get<Window>();
  const Dims& dims = instruction.shape.dims;

  Value places = places_of(builder, dims);
  Value nowhere = full_of_integer(builder, {places->shape.type}, kNowhere);
  Value unread = builder.constant(Literal(Shape{operand->shape.type}));
  Value offered = is_present == nullptr ? places : builder.select(is_present, places, builder.broadcast(nowhere, dims));
  Value selected = builder.result(builder.make(Opcode::kReduceWindow, {operand, offered, unread, nowhere}, window,
                                               only_body(picking_body(instruction.body(0), places->shape.type))),
                                  1);
  if (windows_are_disjoint(window)) {
    Value untouched = builder.broadcast(init, dims);
    Value combined = map_body(builder, instruction.body(1),
                              {untouched, spread_over_windows(builder, source, init, window, dims)})[0];
    Value chosen = spread_over_windows(builder, selected, nowhere, window, dims);
    return builder.select(builder.compare(Direction::kEq, chosen, places), combined, untouched);
  }
  const Values operands = {builder.broadcast(init, {product(dims)}),
                           builder.reshape(selected, joined(source->shape.dims, {1})), source};
  const Indexing indexing{.collapsed_dims = {0}, .indexed_dims = {0}};
  return builder.reshape(builder.make(Opcode::kScatter, operands, indexing, only_body(instruction.body(1).clone())),
                         dims);
}

}  // namespace stretto
