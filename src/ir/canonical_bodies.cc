// The operations of `canonical.h` that reduce or sort by a function of scalars.
#include <limits>
#include <optional>

#include "base/error.h"
#include "ir/canonical.h"

namespace stretto::canonical {
namespace {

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
