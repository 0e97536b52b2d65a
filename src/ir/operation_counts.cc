#include "ir/operation_counts.h"

#include <cmath>

namespace stretto {
namespace {

using enum Opcode;

constexpr Opcode kTranscendental[] = {kAcos,  kAcosh, kAsin, kAsinh, kAtan2, kAtanh, kCbrt,     kCos,
                                      kCosh,  kErf,   kExp,  kExpm1, kLog,   kLog1p, kLogistic, kPower,
                                      kRsqrt, kSin,   kSinh, kSqrt,  kTan,   kTanh};

double elements(const Shape& shape) { return static_cast<double>(shape.result(0).elements()); }
double size_of(const Dims& dims) { return static_cast<double>(product(dims)); }

double bytes(const Shape& shape) {
  auto total = static_cast<double>(shape.bytes());
  for (const Shape& part : shape.parts) total += bytes(part);
  return total;
}

void accumulate(OperationCounts& total, const OperationCounts& more) {
  total.flops += more.flops;
  total.transcendentals += more.transcendentals;
  total.bytes_accessed += more.bytes_accessed;
}

OperationCounts count_all(const Computation& computation) {
  OperationCounts total;
  for (const auto& instruction : computation.instructions()) accumulate(total, count_operations(*instruction));
  return total;
}

double window_size(const Window& window) {
  double size = 1;
  for (const WindowDim& dim : window.dims) size *= static_cast<double>(dim.size);
  return size;
}

// Of the instruction itself, leaving out its bodies.
double own_flops(const Instruction& instruction) {
  const auto operand = [&](int index) -> const Shape& { return instruction.operands[index]->shape; };
  switch (instruction.opcode) {
    case kDot:
      return 2 * elements(instruction.shape) *
             size_of(pick(operand(0).dims, instruction.get<DotDims>().lhs_contracting));
    case kConvolution: {
      const Dims& kernel = operand(1).dims;
      const Dims summed = other_dims(std::ssize(kernel), {instruction.get<Convolution>().kernel_output_feature});
      return 2 * elements(instruction.shape) * size_of(pick(kernel, summed));
    }
    case kFft:
      return 5 * elements(instruction.shape) * std::log2(std::max(size_of(instruction.get<Fft>().lengths), 1.0));
    case kCholesky:
      return elements(operand(0)) * static_cast<double>(operand(0).dims.back()) / 3;
    case kTriangularSolve:
      return elements(operand(1)) * static_cast<double>(operand(0).dims.back());
    case kTopK:
      return elements(operand(0));
    case kBitcastConvert:
    case kCopy:
      return 0;
    default:
      return is_elementwise(instruction.opcode) ? elements(instruction.shape) : 0;
  }
}

// How often one of its bodies runs.
double body_runs(const Instruction& instruction, size_t body) {
  const auto operand = [&](int index) -> const Shape& { return instruction.operands[index]->shape; };
  switch (instruction.opcode) {
    case kReduce:
      return std::max(elements(operand(0)) - elements(instruction.shape), 0.0);
    case kCumulative:
      return elements(operand(0));
    case kReduceWindow:
      return elements(instruction.shape) * std::max(window_size(instruction.get<Window>()) - 1, 0.0);
    case kSelectAndScatter:
      return elements(operand(1)) * (body == 0 ? std::max(window_size(instruction.get<Window>()) - 1, 0.0) : 1);
    case kScatter:
      return elements(instruction.operands.back()->shape);
    case kSort:
      return elements(operand(0)) * std::ceil(std::log2(std::max<int64_t>(operand(0).dims[instruction.position()], 1)));
    default:
      return 1;
  }
}

double bytes_accessed(const Instruction& instruction) {
  const auto operands_from = [&](size_t first) {
    double total = 0;
    for (size_t i = first; i < instruction.operands.size(); ++i) total += bytes(instruction.operands[i]->shape);
    return total;
  };
  switch (instruction.opcode) {
    case kConditional:
    case kConstant:
    case kGetTupleElement:
    case kOptimizationBarrier:
    case kParameter:
    case kWhile:
      return 0;
    case kDynamicSlice:
    case kGather:
    case kSlice:
      return 2 * bytes(instruction.shape) + operands_from(1);
    case kDynamicUpdateSlice:
      return bytes(instruction.operands[1]->shape) + operands_from(1);
    case kScatter:
      return operands_from(instruction.operands.size() / 2) + 2 * operands_from(instruction.operands.size() / 2 + 1);
    default:
      return bytes(instruction.shape) + operands_from(0);
  }
}

}  // namespace

OperationCounts count_operations(const Module& module) { return count_all(*module.entry); }

OperationCounts count_operations(const Instruction& instruction) {
  if (contains(std::span(kTranscendental), instruction.opcode))
    return {0, elements(instruction.shape), bytes_accessed(instruction)};
  OperationCounts total{own_flops(instruction), 0, bytes_accessed(instruction)};
  for (size_t i = 0; i < instruction.bodies.size(); ++i) {
    const OperationCounts body = count_all(*instruction.bodies[i]);
    if (instruction.is(kConditional)) {
      total = {std::max(total.flops, body.flops), std::max(total.transcendentals, body.transcendentals),
               std::max(total.bytes_accessed, body.bytes_accessed)};
    } else {
      const double runs = body_runs(instruction, i);
      accumulate(total,
                 {runs * body.flops, runs * body.transcendentals, instruction.is(kWhile) ? body.bytes_accessed : 0});
    }
  }
  return total;
}

}  // namespace stretto
