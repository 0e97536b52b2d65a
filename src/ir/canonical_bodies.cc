// The half of `canonical.h` that deals with functions of scalars.
#include <limits>
#include <optional>

#include "base/error.h"
#include "ir/canonical.h"

namespace stretto::canonical {
namespace {

Values apply_to_elements(Builder& builder, const Computation& body, const Values& arguments, const Dims& dims);

// Runs every branch, and keeps the results of the one that the index names.
Values select_branch(Builder& builder, const Instruction& conditional, const Values& operands, const Dims& dims) {
  const Values arguments(operands.begin() + 1, operands.end());
  Values chosen = apply_to_elements(builder, *conditional.bodies.back(), arguments, dims);
  for (int branch = 0; branch + 1 < std::ssize(conditional.bodies); ++branch) {
    Value is_taken = builder.compare(Direction::kEq, operands[0], builder.full(operands[0]->shape, branch));
    const Values results = apply_to_elements(builder, conditional.body(branch), arguments, dims);
    for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = builder.select(is_taken, results.at(i), chosen[i]);
  }
  return chosen;
}

// The results of one instruction on scalars, for arrays of `dims`.
Values apply_instruction(Builder& builder, const Instruction& instruction, Values operands, const Dims& dims) {
  const Shape& shape = instruction.shape;
  if (instruction.is(Opcode::kConditional)) return select_branch(builder, instruction, operands, dims);
  if (instruction.is(Opcode::kOptimizationBarrier)) return operands;
  if (shape.elements() == 1) {
    if (is_elementwise(instruction.opcode)) {
      Instruction copy = instruction.with_operands(std::move(operands));
      copy.shape.dims = dims;
      return {builder.computation().add(std::move(copy))};
    }
    switch (instruction.opcode) {
      case Opcode::kConstant:
        return {builder.broadcast(builder.constant(instruction.literal().reshaped({shape.type})), dims)};
      case Opcode::kIota:
        return {builder.full({shape.type, dims}, 0)};
      case Opcode::kBroadcast:
      case Opcode::kReshape:
      case Opcode::kReverse:
      case Opcode::kSlice:
      case Opcode::kTranspose:
        return operands;
      default:
        break;
    }
  }
  fail(ErrorCode::kUnimplemented, "{} of shape {} is not supported in a function that combines or compares elements",
       describe(instruction), to_string(shape));
}

Values apply_to_elements(Builder& builder, const Computation& body, const Values& arguments, const Dims& dims) {
  if (arguments.size() != body.parameters.size()) {
    fail(ErrorCode::kInvalidArgument, "a function of {} scalars is given {}", body.parameters.size(), arguments.size());
  }
  std::vector<Values> copies;  // by id, the results of each instruction
  const auto copies_of = [&](Values values) {
    for (Value& value : values) value = copies[value->id].at(0);
    return values;
  };
  for (const auto& instruction : body.instructions()) {
    if (instruction->is(Opcode::kParameter)) {
      copies.push_back({arguments[instruction->position()]});
    } else if (instruction->is(Opcode::kGetTupleElement)) {
      copies.push_back({copies[instruction->operands[0]->id].at(instruction->position())});
    } else {
      copies.push_back(apply_instruction(builder, *instruction, copies_of(instruction->operands), dims));
    }
  }
  return copies_of(body.results);
}

// Converts (x..., init...) to the types in which `body` accumulates.
void convert_for_body(Builder& builder, Values& operands, const Computation& body) {
  const size_t count = body.results.size();
  if (count == 0 || operands.size() != 2 * count) {
    fail(ErrorCode::kInvalidArgument, "a reduction of {} operands has a body of {} results", operands.size(), count);
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    operands[i] = builder.convert(operands[i], body.results[i % count]->shape.type);
  }
}

std::optional<Cumulative> as_cumulative(const Window& window, const Dims& dims) {
  if (window.dims.size() != dims.size()) return std::nullopt;
  std::optional<Cumulative> found;
  for (int64_t dim = 0; dim < std::ssize(dims); ++dim) {
    const WindowDim& along = window.dims[dim];
    if (along == WindowDim{}) continue;
    const bool reverse = along == WindowDim{.size = dims[dim], .high = dims[dim] - 1};
    const bool forward = along == WindowDim{.size = dims[dim], .low = dims[dim] - 1};
    if (found || dims[dim] == 0 || !(reverse || forward)) return std::nullopt;
    found = Cumulative{dim, reverse};
  }
  return found;
}

// The operation, if the body is nothing but a commutative one on its two parameters.
std::optional<Opcode> commutative_combiner(const Computation& body) {
  constexpr Opcode kCommutative[] = {Opcode::kAdd, Opcode::kMultiply, Opcode::kMaximum, Opcode::kMinimum,
                                     Opcode::kAnd, Opcode::kOr,       Opcode::kXor};
  const Instruction& root = *body.results[0];
  if (body.size() != 3 || !contains(std::span(kCommutative), root.opcode)) return std::nullopt;
  return root.operands[0] != root.operands[1] ? std::optional(root.opcode) : std::nullopt;
}

// May miss an identity, which only costs one more operation.
bool is_identity(const Instruction& init, Opcode combiner) {
  if (!init.is(Opcode::kConstant) || init.shape.rank() != 0) return false;
  const ElementType type = init.shape.type;
  const auto equals = [&](double value) {
    Computation scratch;
    return Builder(scratch).full(init.shape, value)->literal() == init.literal();
  };
  if (is_float(type) && bit_width(type) < 16) return combiner == Opcode::kAdd && init.literal() == Literal(init.shape);
  if (combiner == Opcode::kAdd || combiner == Opcode::kOr || combiner == Opcode::kXor) return equals(0);
  if (combiner == Opcode::kMultiply) return equals(1);
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return is_float(type) && equals(combiner == Opcode::kMaximum ? -kInfinity : kInfinity);
}

Value cumulate(Builder& builder, Value operand, Value init, Cumulative cumulative, const Computation& body) {
  std::unique_ptr<Computation> step = scalar_body(body);
  const std::optional<Opcode> combiner = commutative_combiner(*step);
  if (cumulative.reverse && !combiner && step->parameters.size() == 2) {
    // A window is folded from its first element, which a reversed scan meets last.
    auto swapped = std::make_unique<Computation>();
    Value accumulated = swapped->add_parameter(step->parameters[1]->shape);
    Value next = swapped->add_parameter(step->parameters[0]->shape);
    swapped->results = swapped->inline_copy(*step, {next, accumulated});
    step = std::move(swapped);
  }
  Value scan = builder.make(Opcode::kCumulative, {operand}, cumulative, only_body(std::move(step)));
  if (combiner && is_identity(*init, *combiner)) return scan;
  return map(builder, {builder.broadcast(init, scan->shape.dims), scan}, body)[0];
}

}  // namespace

std::unique_ptr<Computation> scalar_body(const Computation& body) {
  auto result = std::make_unique<Computation>();
  result->name = body.name;
  for (const Instruction* parameter : body.parameters) result->add(parameter->with_operands({}));
  Builder builder(*result);
  result->results = apply_to_elements(builder, body, result->parameters, {});
  result->remove_dead();
  return result;
}

Values map(Builder& builder, const Values& operands, const Computation& body) {
  return apply_to_elements(builder, body, operands, operands.empty() ? Dims{} : operands[0]->shape.dims);
}

Values reduce(Builder& builder, Values operands, Dims dims, const Computation& body) {
  convert_for_body(builder, operands, body);
  std::sort(dims.begin(), dims.end());
  return builder.results(
      builder.make(Opcode::kReduce, std::move(operands), Dimensions{std::move(dims)}, only_body(scalar_body(body))));
}

Values reduce_window(Builder& builder, Values operands, Window window, const Computation& body) {
  convert_for_body(builder, operands, body);
  const std::optional<Cumulative> cumulative = as_cumulative(window, operands[0]->shape.dims);
  if (cumulative && operands.size() == 2) return {cumulate(builder, operands[0], operands[1], *cumulative, body)};
  return builder.results(
      builder.make(Opcode::kReduceWindow, std::move(operands), std::move(window), only_body(scalar_body(body))));
}

Value select_and_scatter(Builder& builder, Values operands, Window window, const Computation& select,
                         const Computation& scatter) {
  if (operands.size() != 3 || scatter.results.size() != 1) {
    fail(ErrorCode::kInvalidArgument, "select-and-scatter needs three operands, and a body of one result");
  }
  const ElementType type = scatter.results[0]->shape.type;
  auto widened_select = std::make_unique<Computation>();
  Builder inside(*widened_select);
  Values candidates;
  for (const Instruction* parameter : select.parameters) {
    candidates.push_back(inside.convert(widened_select->add_parameter({type}), parameter->shape.type));
  }
  widened_select->results = map(inside, candidates, select);
  Builder::Bodies bodies = only_body(std::move(widened_select));
  bodies.push_back(scalar_body(scatter));
  for (Value& operand : operands) operand = builder.convert(operand, type);
  return builder.make(Opcode::kSelectAndScatter, std::move(operands), std::move(window), std::move(bodies));
}

Values sort(Builder& builder, Values operands, int64_t dim, const Computation& less) {
  if (dim < 0 && !operands.empty()) dim += operands[0]->shape.rank();
  return builder.results(builder.make(Opcode::kSort, std::move(operands), Position{dim}, only_body(scalar_body(less))));
}

}  // namespace stretto::canonical
