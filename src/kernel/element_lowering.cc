#include "kernel/element_lowering.h"

#include "base/error.h"
#include "ir/source_index.h"
#include "numerics/scalar_operators.h"
#include "numerics/sum_order.h"

namespace stretto {
namespace {

// Constants up to this size become immediates where their index is known.
constexpr int64_t kImmediateElements = 64;

void place_at(Index& index, const Dims& dims, const Index& coordinates) {
  for (size_t i = 0; i < dims.size(); ++i) index[dims[i]] = coordinates[i];
}

// A guard, narrowed by a condition that is not always false.
int32_t both(int32_t guard, Scalar condition) {
  if (condition.is_constant()) return guard;
  return guard < 0 ? condition.id : (Scalar{condition.graph, guard} & condition).id;
}

Index batch_coordinates(const Indexing& indexing, const Index& position) {
  return pick(position, other_dims(static_cast<int64_t>(position.size()), indexing.window_dims));
}

}  // namespace

Dims term_dims(const Instruction& reduction) {
  if (reduction.is(Opcode::kReduce)) return pick(reduction.operands[0]->shape.dims, reduction.dimensions());
  Dims sizes;
  for (const WindowDim& dim : reduction.get<Window>().dims) sizes.push_back(dim.size);
  return sizes;
}

Dims windowed_operand_dims(const Indexing& indexing, int64_t operand_rank) {
  return other_dims(operand_rank, joined(indexing.collapsed_dims, indexing.operand_batching_dims));
}

Index window_coordinates(const Indexing& indexing, int64_t operand_rank, const Index& position) {
  Index index(operand_rank);
  place_at(index, windowed_operand_dims(indexing, operand_rank), pick(position, indexing.window_dims));
  place_at(index, indexing.operand_batching_dims,
           pick(batch_coordinates(indexing, position), indexing.indices_batching_dims));
  return index;
}

Element ElementLowering::element(const Instruction& instruction, const Place* place) {
  Element& known = elements_[place][instruction.id];
  if (!known.value) known = compute(instruction, place);
  return known;
}

Element ElementLowering::compute(const Instruction& instruction, const Place* place) {
  if (&instruction == given_.first) return given_.second;
  if (instruction.is(Opcode::kParameter)) return load(instruction, *place);
  if (instruction.is(Opcode::kConstant)) return literal_element(builder_.graph(), instruction.literal(), 0);
  if (instruction.is(Opcode::kReshape)) return element(*instruction.operands[0], place);
  if (instruction.is(Opcode::kBroadcast) && instruction.dimensions().empty()) {
    return element_at(*instruction.operands[0], {});
  }
  if (is_elementwise(instruction.opcode)) {
    std::vector<Element> operands;
    for (const Instruction* operand : instruction.operands) operands.push_back(element(*operand, place));
    return apply_elementwise(instruction, operands);
  }
  return compute_at(instruction, builder_.reshape(place->index, place->dims, instruction.shape.dims), place->guard);
}

Element ElementLowering::compute_at(const Instruction& instruction, Index index, int32_t guard) {
  switch (instruction.opcode) {
    case Opcode::kIota:
      return builder_.index_element(index[instruction.position()], instruction.shape.type);
    case Opcode::kDynamicSlice: {
      const Index start = dynamic_start(instruction, 1, instruction.shape.dims);
      for (size_t i = 0; i < index.size(); ++i) index[i] = index[i] + start[i];
      break;
    }
    case Opcode::kPad:
      return pad(instruction, std::move(index), guard);
    case Opcode::kConcatenate:
      return concatenate(instruction, index, guard);
    case Opcode::kDynamicUpdateSlice:
      return updated(instruction, index, guard);
    case Opcode::kGather:
      return gather(instruction, index, guard);
    case Opcode::kDot:
      return dot(instruction, index, guard);
    case Opcode::kReduce:
    case Opcode::kReduceWindow:
      return unrolled_reduction(instruction, index, guard);
    default:
      if (!to_source_index(instruction, index)) {
        fail(ErrorCode::kUnimplemented, "{} cannot be part of a fusion", describe(instruction));
      }
  }
  return element_at(*instruction.operands[0], std::move(index), guard);
}

Affine ElementLowering::stored_position(size_t array, const Affine& position) {
  if (planes_.empty() || planes_[array] == 1) return position;
  const size_t operands = fusion_.operands.size();
  const Shape& shape =
      array < operands ? fusion_.operands[array]->shape : fusion_.shape.result(static_cast<int64_t>(array - operands));
  const Affine row = builder_.quotient(position, planes_[array]);
  return (position - row * planes_[array]) * (shape.elements() / planes_[array]) + row;
}

Element ElementLowering::load(const Instruction& parameter, const Place& place) {
  const Affine position = stored_position(parameter.position(), flatten(place.index, place.dims));
  const Instruction& operand = *fusion_.operands[parameter.position()];
  const bool always_inside = builder_.nest().range_of(position).within(parameter.shape.elements());
  if (position.is_constant() && always_inside && operand.is(Opcode::kConstant) &&
      operand.shape.elements() <= kImmediateElements) {
    return literal_element(builder_.graph(), operand.literal(), position.constant);
  }
  return builder_.load(Leaf::Kind::kLoad, static_cast<int>(parameter.position()), parameter.shape, position,
                       always_inside ? -1 : place.guard);
}

Index ElementLowering::dynamic_start(const Instruction& instruction, size_t first_start, const Dims& sizes) {
  Index start;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const Instruction& operand = *instruction.operands[first_start + i];
    const int64_t room = instruction.operands[0]->shape.dims[i] - sizes[i];
    start.push_back(builder_.clamped(element_at(operand, {}), operand.shape.type, room));
  }
  return start;
}

Element ElementLowering::guarded(Scalar condition, int32_t guard, const std::function<Element(int32_t)>& inside,
                                 const std::function<Element()>& outside) {
  if (condition.is_constant()) return condition.node().immediate != 0 ? inside(guard) : outside();
  const Element if_true = inside(both(guard, condition));
  return select(condition, if_true, outside());
}

Scalar ElementLowering::unpad(Affine& coordinate, int64_t low, int64_t dilation, int64_t extent) {
  const Affine shifted = coordinate - low;
  coordinate = builder_.quotient(shifted, dilation);
  const Scalar on_element = builder_.in_range(shifted - coordinate * dilation, 1);
  return on_element & builder_.in_range(coordinate, extent);
}

Element ElementLowering::pad(const Instruction& instruction, Index index, int32_t guard) {
  const auto& padding = instruction.get<Padding>();
  const Instruction& operand = *instruction.operands[0];
  Scalar inside = builder_.graph().boolean(true);
  for (size_t i = 0; i < index.size(); ++i) {
    if (padding.low[i] == 0 && padding.high[i] == 0 && padding.interior[i] == 0) continue;
    inside = inside & unpad(index[i], padding.low[i], padding.interior[i] + 1, operand.shape.dims[i]);
  }
  return guarded(
      inside, guard, [&](int32_t inner) { return element_at(operand, index, inner); },
      [&] { return element_at(*instruction.operands[1], {}); });
}

// The longest operand is tested for first, so that where it is chosen the others drop out.
Element ElementLowering::concatenate(const Instruction& instruction, const Index& index, int32_t guard) {
  const int64_t dim = instruction.position();
  std::multimap<int64_t, std::pair<const Instruction*, int64_t>> by_length;
  int64_t start = 0;
  for (const Instruction* operand : instruction.operands) {
    by_length.emplace(operand->shape.dims[dim], std::pair(operand, start));
    start += operand->shape.dims[dim];
  }
  std::optional<Element> chosen;
  for (const auto& [length, part] : by_length) {
    Index within = index;
    within[dim] = index[dim] - part.second;
    const Scalar inside = builder_.in_range(within[dim], length);
    if (inside.is_constant() && inside.node().immediate == 0) continue;
    if (length == 1) within[dim] = 0;
    const Element element = element_at(*part.first, within, both(guard, inside));
    chosen = chosen ? select(inside, element, *chosen) : element;
  }
  // None is chosen only where the guard is false.
  return chosen.value_or(identity_element(builder_.graph(), Opcode::kAdd, instruction.shape.type));
}

Element ElementLowering::updated(const Instruction& instruction, const Index& index, int32_t guard) {
  const Instruction& update = *instruction.operands[1];
  Index within = dynamic_start(instruction, 2, update.shape.dims);
  Scalar inside = builder_.graph().boolean(true);
  for (size_t i = 0; i < index.size(); ++i) {
    within[i] = index[i] - within[i];
    inside = inside & builder_.in_range(within[i], update.shape.dims[i]);
    if (update.shape.dims[i] == 1) within[i] = 0;
  }
  return guarded(
      inside, guard, [&](int32_t inner) { return element_at(update, within, inner); },
      [&] { return element_at(*instruction.operands[0], index, guard); });
}

std::vector<Element> ElementLowering::start_components(const Instruction& indices, const Indexing& indexing,
                                                       const Index& position, int32_t guard) {
  std::vector<Element> components;
  for (int64_t i = 0; i < indexing.indexed_dims.size(); ++i) {
    components.push_back(element_at(indices, joined(batch_coordinates(indexing, position), {Affine(i)}), guard));
  }
  return components;
}

Element ElementLowering::gather(const Instruction& instruction, const Index& index, int32_t guard) {
  const auto& indexing = instruction.get<Indexing>();
  const Instruction& operand = *instruction.operands[0];
  const Instruction& indices = *instruction.operands[1];
  Index source = window_coordinates(indexing, operand.shape.rank(), index);
  const std::vector<Element> start = start_components(indices, indexing, index, guard);
  for (size_t i = 0; i < start.size(); ++i) {
    const int64_t dim = indexing.indexed_dims[i];
    const int64_t room = operand.shape.dims[dim] - std::max<int64_t>(indexing.slice_sizes[dim], 1);
    source[dim] = source[dim] + builder_.clamped(start[i], indices.shape.type, room);
  }
  return element_at(operand, std::move(source), guard);
}

Element ElementLowering::dot(const Instruction& instruction, const Index& index, int32_t guard) {
  const auto& dims = instruction.get<DotDims>();
  const Instruction& lhs = *instruction.operands[0];
  const Instruction& rhs = *instruction.operands[1];
  const Dims lhs_free = other_dims(lhs.shape.rank(), joined(dims.lhs_batch, dims.lhs_contracting));
  const Dims rhs_free = other_dims(rhs.shape.rank(), joined(dims.rhs_batch, dims.rhs_contracting));
  Index left(lhs.shape.rank());
  Index right(rhs.shape.rank());
  place_at(left, joined(dims.lhs_batch, lhs_free), index);
  place_at(right, dims.rhs_batch, index);
  place_at(right, rhs_free, Index(index.end() - static_cast<int64_t>(rhs_free.size()), index.end()));

  const ElementType type = instruction.shape.type;
  const Dims extents = pick(lhs.shape.dims, dims.lhs_contracting);
  Element sum = identity_element(builder_.graph(), Opcode::kAdd, type);
  Dims term(extents.size());
  do {
    place_at(left, dims.lhs_contracting, constant_index(term));
    place_at(right, dims.rhs_contracting, constant_index(term));
    const Element a = element_at(lhs, left, guard);
    const Element b = element_at(rhs, right, guard);
    sum = is_float(type) ? Element{fma(a.value, b.value, sum.value)}
                         : apply_binary(Opcode::kAdd, type, sum, apply_binary(Opcode::kMultiply, type, a, b));
  } while (next_index(term, extents));
  return sum;
}

std::vector<Element> ElementLowering::initial_values(const Instruction& reduction) {
  std::vector<Element> values;
  for (const Instruction* init : std::span(reduction.operands).subspan(reduction.operands.size() / 2)) {
    values.push_back(element_at(*init, {}));
  }
  return values;
}

std::vector<Element> ElementLowering::terms(const Instruction& reduction, const Index& result, const Index& term,
                                            int32_t guard) {
  const Shape& input = reduction.operands[0]->shape;
  Index source(input.rank());
  Scalar inside = builder_.graph().boolean(true);
  if (reduction.is(Opcode::kReduce)) {
    place_at(source, other_dims(input.rank(), reduction.dimensions()), result);
    place_at(source, reduction.dimensions(), term);
  } else {
    for (size_t i = 0; i < source.size(); ++i) {
      const WindowDim& dim = reduction.get<Window>().dims[i];
      source[i] = result[i] * dim.stride + term[i] * dim.window_dilation;
      inside = inside & unpad(source[i], dim.low, dim.base_dilation, input.dims[i]);
    }
  }
  const std::optional<Opcode> combiner = tree_combiner(reduction.body());
  std::vector<Element> elements;
  for (size_t i = 0; i < reduction.operands.size() / 2; ++i) {
    const ElementType type = reduction.operands[i]->shape.type;
    const ElementType carried = combiner ? accumulator_type(*combiner, type) : type;
    elements.push_back(guarded(
        inside, guard,
        [&](int32_t inner) { return convert(element_at(*reduction.operands[i], source, inner), type, carried); },
        [&] {
          return combiner ? identity_element(builder_.graph(), *combiner, carried) : initial_values(reduction)[i];
        }));
  }
  return elements;
}

Element ElementLowering::finish(const Instruction& reduction, Element total) {
  const Opcode combiner = tree_combiner(reduction.body()).value();
  const ElementType type = reduction.shape.type;
  const ElementType carried = accumulator_type(combiner, type);
  // Lanes start at the identity, which shows only in the sign of a zero sum. So it may be applied here instead.
  const Element init = apply_binary(combiner, carried, convert(initial_values(reduction)[0], type, carried),
                                    identity_element(builder_.graph(), combiner, carried));
  return convert(apply_binary(combiner, carried, init, total), carried, type);
}

Element ElementLowering::unrolled_reduction(const Instruction& instruction, const Index& index, int32_t guard) {
  const Dims extents = term_dims(instruction);
  std::vector<Element> lanes;
  Dims term(extents.size());
  do {
    lanes.push_back(terms(instruction, index, constant_index(term), guard)[0]);
  } while (next_index(term, extents));

  const std::optional<Opcode> combiner = tree_combiner(instruction.body());
  if (!combiner) {
    Element total = initial_values(instruction)[0];
    for (const Element& next : lanes)
      total = apply_body(builder_.graph(), instruction.body(), std::array{total, next})[0];
    return total;
  }
  STRETTO_CHECK(lanes.size() <= kLeafLanes);
  const ElementType carried = accumulator_type(*combiner, instruction.shape.type);
  for (size_t half = kLeafLanes / 2; half > 0; half /= 2) {
    for (size_t i = half; i < lanes.size(); ++i)
      lanes[i - half] = apply_binary(*combiner, carried, lanes[i - half], lanes[i]);
    lanes.resize(std::min(half, lanes.size()));
  }
  return finish(instruction, lanes[0]);
}

}  // namespace stretto
