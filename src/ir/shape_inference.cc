#include "ir/shape_inference.h"

#include "base/input_limits.h"
#include "ir/shape_rules.h"

namespace stretto {
namespace {

using namespace shape_rules;
using enum Opcode;

size_t expected_bodies(const Instruction& instruction) {
  // clang-format off
  switch (instruction.opcode) {
    case kCumulative: case kFusion: case kManual: case kReduce: case kReduceWindow: case kScatter: case kSort: return 1;
    case kSelectAndScatter: case kWhile: return 2;
    case kConditional: return std::max<size_t>(instruction.bodies.size(), 1);
    default: return 0;
  }
  // clang-format on
}

void check_structure(const Instruction& instruction) {
  const int arity = arity_of(instruction.opcode);
  if (arity >= 0) require_count(instruction.operands.size(), arity, "operands");
  require_count(instruction.bodies.size(), expected_bodies(instruction), "bodies");
  for (const Instruction* operand : instruction.operands) {
    require(operand != nullptr, "an operand is missing");
    require(operand->shape.is_tuple() == instruction.is(kGetTupleElement),
            "get-tuple-element reads tuples, and nothing else does");
  }
}

Shape parameter(const Instruction& instruction) {
  require(attributes_of<Position>(instruction).value >= 0, "its number is negative");
  require(!instruction.shape.is_tuple(), "it must not be a tuple");
  return instruction.shape;
}

Shape constant(const Instruction& instruction) {
  const Shape& shape = attributes_of<Literal>(instruction).shape();
  require(kind_of(shape.type) != TypeKind::kOther, "it must be an array");
  return shape;
}

Shape iota(const Instruction& instruction) {
  require_dims({attributes_of<Position>(instruction).value}, stated_array(instruction).rank(), "dimension");
  return instruction.shape;
}

Shape get_tuple_element(const Instruction& instruction) {
  const Shapes& parts = instruction.operands[0]->shape.parts;
  const int64_t index = attributes_of<Position>(instruction).value;
  require(index >= 0 && index < std::ssize(parts), "a tuple of {} has no element {}", parts.size(), index);
  return parts[index];
}

Shape rng_bit_generator(const Instruction& instruction) {
  attributes_of<Generator>(instruction);
  const Shape& state = array_operand(instruction, 0);
  require(state.rank() == 1 && is_integer(state.type) && state.bytes() >= 16,
          "its state must be at least 128 bits of integers");
  const Shapes& parts = instruction.shape.parts;
  require(parts.size() == 2 && (is_integer(parts[1].type) || is_float(parts[1].type)),
          "it gives a state and an array of bits");
  return Shape::of_results({state, parts[1]});
}

Shape after_all(const Instruction& instruction) {
  for (const Instruction* operand : instruction.operands) require_shape(operand->shape, Shape::token(), "an operand");
  return Shape::token();
}

Shape host_transfer(const Instruction& instruction) {
  attributes_of<Channel>(instruction);
  require(!instruction.operands.empty() && instruction.operands.back()->shape.is_token(),
          "its last operand must be a token");
  if (instruction.is(kSend)) return Shape::token();
  const int count = instruction.shape.result_count();
  require(count > 0 && instruction.shape.result(count - 1).is_token(), "its last result must be a token");
  return instruction.shape;
}

Shape conditional(const Instruction& instruction) {
  require_shape(array_operand(instruction, 0), {ElementType::kS32}, "the branch index");
  const Shapes arguments = shapes_of(std::span(instruction.operands).subspan(1));
  const Shapes results = shapes_of(instruction.body().results);
  for (const auto& branch : instruction.bodies) require_signature(*branch, arguments, results);
  return Shape::of_results(results);
}

Shape while_loop(const Instruction& instruction) {
  const Shapes state = shapes_of(instruction.operands);
  require_signature(instruction.body(0), state, {{ElementType::kPred}});
  require_signature(instruction.body(1), state, state);
  return Shape::of_results(state);
}

Shape fusion(const Instruction& instruction) {
  attributes_of<Fusion>(instruction);
  const Shapes results = shapes_of(instruction.body().results);
  require_signature(instruction.body(), shapes_of(instruction.operands), results);
  return Shape::of_results(results);
}

void require_layouts(const std::vector<Dims>& layouts, const Shapes& shapes) {
  if (!layouts.empty()) require_count(layouts.size(), shapes.size(), "layouts");
  for (size_t i = 0; i < layouts.size(); ++i) {
    if (!layouts[i].empty()) require_count(layouts[i].size(), shapes[i].rank(), "dimensions in a layout");
    require_dims(layouts[i], shapes[i].rank(), "layout");
  }
}

Shape custom_call(const Instruction& instruction) {
  const auto& call = attributes_of<CustomCall>(instruction);
  const Shape& shape = instruction.shape;
  check_shape(shape);
  const Shapes operands = shapes_of(instruction.operands);
  const Shapes results = shape.is_tuple() ? shape.parts : Shapes{shape};
  require_layouts(call.operand_layouts, operands);
  require_layouts(call.result_layouts, results);
  if (!call.aliased_operands.empty()) require_count(call.aliased_operands.size(), results.size(), "aliases");
  Dims aliased;
  for (size_t i = 0; i < call.aliased_operands.size(); ++i) {
    const int64_t operand = call.aliased_operands[i];
    if (operand == -1) continue;
    require(operand >= 0 && operand < std::ssize(operands) && operands[operand].bytes() == results[i].bytes() &&
                !contains(aliased, operand),
            "result {} cannot take over the memory of operand {}", i, operand);
    aliased.push_back(operand);
  }
  return shape;
}

Shape apply_rule(const Instruction& instruction) {
  // clang-format off
  switch (instruction.opcode) {
    case kParameter:           return parameter(instruction);
    case kConstant:            return constant(instruction);
    case kIota:                return iota(instruction);
    case kGetTupleElement:     return get_tuple_element(instruction);
    case kBroadcast:           return broadcast(instruction);
    case kConcatenate:         return concatenate(instruction);
    case kDynamicSlice:        return dynamic_slice(instruction);
    case kDynamicUpdateSlice:  return dynamic_update_slice(instruction);
    case kGather:              return gather(instruction);
    case kPad:                 return pad(instruction);
    case kReshape:             return reshape(instruction);
    case kReverse:             return reverse(instruction);
    case kSlice:               return slice(instruction);
    case kTranspose:           return transpose(instruction);
    case kConvolution:         return convolution(instruction);
    case kCumulative:          return cumulative(instruction);
    case kDot:                 return dot(instruction);
    case kFft:                 return fft(instruction);
    case kReduce:
    case kReduceWindow:        return reduction(instruction);
    case kScatter:             return scatter(instruction);
    case kSelectAndScatter:    return select_and_scatter(instruction);
    case kSort:                return sort(instruction);
    case kTopK:                return top_k(instruction);
    case kCholesky:            return cholesky(instruction);
    case kRngBitGenerator:     return rng_bit_generator(instruction);
    case kTriangularSolve:     return triangular_solve(instruction);
    case kPartitionId:         return {ElementType::kU32};
    case kManual:              return manual(instruction);
    case kSharding:            return sharding_constraint(instruction);
    case kAfterAll:            return after_all(instruction);
    case kConditional:         return conditional(instruction);
    case kCustomCall:          return custom_call(instruction);
    case kFusion:              return fusion(instruction);
    case kOptimizationBarrier: return Shape::of_results(shapes_of(instruction.operands));
    case kRecv:
    case kSend:                return host_transfer(instruction);
    case kWhile:               return while_loop(instruction);
    default:
      if (is_collective(instruction.opcode)) return collective(instruction);
      STRETTO_CHECK(is_elementwise(instruction.opcode));
      return elementwise(instruction);
  }
  // clang-format on
}

}  // namespace

Shape infer_shape(const Instruction& instruction) {
  try {
    check_structure(instruction);
    Shape shape = apply_rule(instruction);
    check_shape(shape);
    return shape;
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", describe(instruction), error.what());
  }
}

void check_shape(const Shape& shape) {
  require(shape.is_tuple() ? shape.parts.size() != 1 : shape.parts.empty(), "a single result must not be a tuple");
  for (const Shape& part : shape.parts) {
    require(!part.is_tuple(), "tuples must not nest");
    check_shape(part);
  }
  limits::kRank.check(shape.rank());
  require(shape.dims.empty() || kind_of(shape.type) != TypeKind::kOther, "a {} has no dimensions", name_of(shape.type));
  int64_t elements = 1;
  for (int64_t dim : shape.dims) {
    if (dim < 0) fail(ErrorCode::kInvalidArgument, "{} has a negative size", to_string(shape));
    if (__builtin_mul_overflow(elements, std::max<int64_t>(dim, 1), &elements) || elements > limits::kElements.most) {
      fail(ErrorCode::kResourceExhausted, "out of memory: {} is too large for any machine; {}", to_string(shape),
           limits::kElements.complaint());
    }
  }
}

int64_t window_positions(int64_t extent, const WindowDim& window) {
  require(window.size >= 0 && window.stride >= 1 && window.base_dilation >= 1 && window.window_dilation >= 1,
          "a window's size must not be negative, and its stride and dilations must be positive");
  const int64_t padded = padded_extent(extent, window.low, window.high, window.base_dilation - 1);
  const int64_t span = padded_extent(window.size, 0, 0, window.window_dilation - 1);
  return padded <= 0 || span > padded ? 0 : checked_add((padded - span) / window.stride, 1);
}

std::vector<Shape> shapes_of(std::span<Instruction* const> values) {
  std::vector<Shape> shapes;
  shapes.reserve(values.size());
  for (const Instruction* value : values) shapes.push_back(value->shape);
  return shapes;
}

}  // namespace stretto
