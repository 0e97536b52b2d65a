// The shapes of operations that compute on elements.
#include "ir/shape_rules.h"

namespace stretto::shape_rules {
namespace {

using enum Opcode;

bool is_defined_on(Opcode opcode, ElementType type) {
  // clang-format off
  switch (opcode) {
    case kAdd: case kMultiply: case kMaximum: case kMinimum: case kClamp: case kSelect: case kCompare:
    case kConvert: case kBitcastConvert:
      return true;
    case kAnd: case kOr: case kXor: case kNot:
      return !is_inexact(type);
    case kClz: case kPopcount: case kShiftLeft: case kShiftRightArithmetic: case kShiftRightLogical:
      return is_integer(type);
    case kAbs: case kNegate: case kSign: case kSubtract: case kDivide: case kPower:
      return type != ElementType::kPred;
    case kRemainder:
      return is_integer(type) || is_float(type);
    case kCeil: case kFloor: case kRoundAway: case kRoundEven: case kIsFinite: case kReducePrecision: case kErf:
    case kComplex:
      return is_float(type);
    default:
      return is_inexact(type);
  }
  // clang-format on
}

ElementType elementwise_type(const Instruction& instruction, ElementType type) {
  switch (instruction.opcode) {
    case kAbs:
    case kReal:
    case kImag:
      return part_type(type);
    case kComplex:
      return complex_type(type);
    case kCompare:
      attributes_of<Comparison>(instruction);
      return ElementType::kPred;
    case kIsFinite:
      return ElementType::kPred;
    case kBitcastConvert:
      require(bit_width(stated_array(instruction).type) == bit_width(type), "the two types must have one width");
      return instruction.shape.type;
    case kConvert:
      return stated_array(instruction).type;
    case kReducePrecision: {
      const auto& precision = attributes_of<Precision>(instruction);
      require(precision.exponent_bits >= 1 && precision.mantissa_bits >= 0, "too few exponent or mantissa bits");
      return type;
    }
    default:
      return type;
  }
}

// The result type of a dot or convolution.
ElementType product_type(const Instruction& instruction) {
  const Shape& lhs = array_operand(instruction, 0);
  const Shape& rhs = array_operand(instruction, 1);
  require_shape(rhs, rhs.with_type(lhs.type), "the right operand");
  return instruction.shape == Shape{} ? lhs.type : stated_array(instruction).type;
}

Dims windowed_dims(const Dims& extents, const std::vector<WindowDim>& window) {
  require_count(window.size(), extents.size(), "window dimensions");
  Dims dims;
  for (size_t i = 0; i < window.size(); ++i) dims.push_back(window_positions(extents[i], window[i]));
  return dims;
}

void require_square_matrices(const Shape& shape) {
  require(is_inexact(shape.type) && shape.rank() >= 2 && shape.dims.back() == shape.dims[shape.rank() - 2],
          "operand 0 must hold square floating-point or complex matrices");
}

}  // namespace

Shape elementwise(const Instruction& instruction) {
  if (instruction.is(kCopy)) return instruction.operands[0]->shape;
  const Shape& last = array_operand(instruction, instruction.operands.size() - 1);
  for (size_t i = 0; i + 1 < instruction.operands.size(); ++i) {
    if (instruction.is(kSelect) && i == 0) {
      require_shape(instruction.operands[i]->shape, last.with_type(ElementType::kPred), "the condition");
    } else {
      require_shape(instruction.operands[i]->shape, last, "to match the last, each operand");
    }
  }
  require(is_defined_on(instruction.opcode, last.type), "it is not defined on {}", name_of(last.type));
  return last.with_type(elementwise_type(instruction, last.type));
}

Shape dot(const Instruction& instruction) {
  const ElementType type = product_type(instruction);
  const Dims& lhs = instruction.operands[0]->shape.dims;
  const Dims& rhs = instruction.operands[1]->shape.dims;
  const auto& dims = attributes_of<DotDims>(instruction);
  const Dims lhs_paired = joined(dims.lhs_batch, dims.lhs_contracting);
  const Dims rhs_paired = joined(dims.rhs_batch, dims.rhs_contracting);
  require_dims(lhs_paired, std::ssize(lhs), "left batch and contracting dimensions");
  require_dims(rhs_paired, std::ssize(rhs), "right batch and contracting dimensions");
  const Dims batch = pick(lhs, dims.lhs_batch);
  require(batch == pick(rhs, dims.rhs_batch), "the batch dimensions differ in size");
  require(pick(lhs, dims.lhs_contracting) == pick(rhs, dims.rhs_contracting),
          "the contracting dimensions differ in size");
  const Dims lhs_free = pick(lhs, other_dims(std::ssize(lhs), lhs_paired));
  return {type, joined(joined(batch, lhs_free), pick(rhs, other_dims(std::ssize(rhs), rhs_paired)))};
}

Shape convolution(const Instruction& instruction) {
  const ElementType type = product_type(instruction);
  const Dims& input = instruction.operands[0]->shape.dims;
  const Dims& kernel = instruction.operands[1]->shape.dims;
  const auto& conv = attributes_of<Convolution>(instruction);
  const int64_t rank = std::ssize(conv.window) + 2;
  require_count(input.size(), rank, "input dimensions");
  require_count(kernel.size(), rank, "kernel dimensions");
  const Dims output_order = joined({conv.output_batch, conv.output_feature}, conv.output_spatial);
  for (const Dims& order :
       {joined({conv.input_batch, conv.input_feature}, conv.input_spatial),
        joined({conv.kernel_input_feature, conv.kernel_output_feature}, conv.kernel_spatial), output_order}) {
    require_count(order.size(), rank, "dimension labels");
    require_dims(order, rank, "dimension labels");
  }
  for (size_t i = 0; i < conv.window.size(); ++i) {
    require(conv.window[i].size == kernel[conv.kernel_spatial[i]], "the window's size differs from the kernel's");
  }
  const int64_t batch = input[conv.input_batch];
  const int64_t features = kernel[conv.kernel_output_feature];
  require(std::min(conv.feature_groups, conv.batch_groups) == 1, "group counts must be positive, and one of them 1");
  require_count(input[conv.input_feature], checked_multiply(kernel[conv.kernel_input_feature], conv.feature_groups),
                "input features");
  require(features % (conv.feature_groups * conv.batch_groups) == 0 && batch % conv.batch_groups == 0,
          "the groups must divide the output features and the batch evenly");
  const Dims spatial = windowed_dims(pick(input, conv.input_spatial), conv.window);
  return {type, pick(joined({batch / conv.batch_groups, features}, spatial), inverse_permutation(output_order))};
}

Shape reduction(const Instruction& instruction) {
  const size_t count = instruction.operands.size() / 2;
  require(count >= 1 && instruction.operands.size() % 2 == 0, "it takes arrays, and an initial value for each");
  const Shape& first = array_operand(instruction, 0);
  Dims dims;
  if (instruction.is(kReduce)) {
    const Dims& reduced = attributes_of<Dimensions>(instruction).dims;
    require_ascending_dims(reduced, first.rank(), "dimensions");
    dims = pick(first.dims, other_dims(first.rank(), reduced));
  } else {
    dims = windowed_dims(first.dims, attributes_of<Window>(instruction).dims);
  }
  Shapes results, scalars;
  for (size_t i = 0; i < count; ++i) {
    const Shape& array = array_operand(instruction, i);
    require_shape(array, first.with_type(array.type), "an operand");
    require_shape(array_operand(instruction, count + i), {array.type}, "an initial value");
    results.push_back({array.type, dims});
    scalars.push_back({array.type});
  }
  require_signature(instruction.body(), joined(scalars, scalars), scalars);
  return Shape::of_results(std::move(results));
}

Shape cumulative(const Instruction& instruction) {
  const Shape& operand = array_operand(instruction, 0);
  require_dims({attributes_of<Cumulative>(instruction).dim}, operand.rank(), "dimension");
  const Shape scalar{operand.type};
  require_signature(instruction.body(), {scalar, scalar}, {scalar});
  return operand;
}

Shape select_and_scatter(const Instruction& instruction) {
  const Shape& operand = array_operand(instruction, 0);
  const Shape scalar{operand.type};
  const Dims source_dims = windowed_dims(operand.dims, attributes_of<Window>(instruction).dims);
  require_shape(array_operand(instruction, 1), {operand.type, source_dims}, "the source");
  require_shape(array_operand(instruction, 2), scalar, "the initial value");
  require_signature(instruction.body(0), {scalar, scalar}, {{ElementType::kPred}});
  require_signature(instruction.body(1), {scalar, scalar}, {scalar});
  return operand;
}

Shape sort(const Instruction& instruction) {
  const Shape& first = array_operand(instruction, 0);
  require_dims({attributes_of<Position>(instruction).value}, first.rank(), "dimension");
  Shapes pairs;
  for (size_t i = 0; i < instruction.operands.size(); ++i) {
    const Shape& array = array_operand(instruction, i);
    require_shape(array, first.with_type(array.type), "an operand");
    pairs.insert(pairs.end(), 2, Shape{array.type});
  }
  require_signature(instruction.body(), pairs, {{ElementType::kPred}});
  return Shape::of_results(shapes_of(instruction.operands));
}

Shape top_k(const Instruction& instruction) {
  Shape values = array_operand(instruction, 0);
  const int64_t k = attributes_of<TopK>(instruction).k;
  require(values.rank() >= 1 && k >= 0 && k <= values.dims.back(), "the last dimension does not hold k={} elements", k);
  require(!is_complex(values.type), "complex numbers have no order");
  values.dims.back() = k;
  return Shape::of_results({values, values.with_type(ElementType::kS32)});
}

Shape fft(const Instruction& instruction) {
  const Shape& operand = array_operand(instruction, 0);
  const auto& [kind, lengths] = attributes_of<Fft>(instruction);
  require(!lengths.empty() && lengths.size() <= operand.rank(), "it needs a length for each transformed dimension");
  require(is_inexact(operand.type), "it is not defined on {}", name_of(operand.type));
  Shape signal{complex_type(part_type(operand.type)), operand.dims};
  std::copy_backward(lengths.begin(), lengths.end(), signal.dims.end());
  Shape spectrum = signal;
  if (kind == Fft::Kind::kRfft || kind == Fft::Kind::kIrfft) {
    signal.type = part_type(signal.type);
    spectrum.dims.back() = lengths.back() == 0 ? 0 : lengths.back() / 2 + 1;
  }
  const bool forward = kind == Fft::Kind::kFft || kind == Fft::Kind::kRfft;
  // XLA also takes the one coefficient that the formula gives for an empty signal.
  if (kind == Fft::Kind::kIrfft && lengths.back() == 0 && operand.dims.back() == 1) spectrum.dims.back() = 1;
  require_shape(operand, forward ? signal : spectrum, "its operand");
  return forward ? spectrum : signal;
}

Shape cholesky(const Instruction& instruction) {
  attributes_of<Triangular>(instruction);
  require_square_matrices(array_operand(instruction, 0));
  return instruction.operands[0]->shape;
}

Shape triangular_solve(const Instruction& instruction) {
  const Shape& a = array_operand(instruction, 0);
  const Shape& b = array_operand(instruction, 1);
  require_square_matrices(a);
  require_count(b.rank(), a.rank(), "dimensions of operand 1");
  const int64_t free_dim = a.rank() - (attributes_of<Triangular>(instruction).left_side ? 1 : 2);
  Shape expected = a;
  expected.dims[free_dim] = b.dims[free_dim];
  require_shape(b, expected, "operand 1");
  return b;
}

}  // namespace stretto::shape_rules
