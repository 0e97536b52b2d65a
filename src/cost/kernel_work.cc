#include "cost/kernel_work.h"

#include <cmath>
#include <mutex>

#include "ir/operation_counts.h"
#include "numerics/elementwise.h"

namespace stretto {
namespace {

using enum Opcode;

// On a GPU, whose math functions are not Stretto's to count.
constexpr double kTranscendentalOperations = 10;
// What a division or a square root costs, in additions.
constexpr double kSlowOperation = 8;

double elements_of(const Shape& shape) { return static_cast<double>(shape.result(0).elements()); }

bool is_view(const Instruction& instruction) {
  constexpr Opcode kViews[] = {kBroadcast, kDynamicSlice, kIota, kPad, kReshape, kReverse, kSlice, kTranspose};
  return contains(std::span(kViews), instruction.opcode);
}

bool fuses_into_users(const Instruction& instruction) {
  return is_view(instruction) || is_elementwise(instruction.opcode);
}

// The machine operations in the one definition of an element-wise operation.
double count_scalar_operations(const Instruction& instruction) {
  ScalarGraph graph;
  std::vector<Element> operands;
  for (const Instruction* operand : instruction.operands) {
    const auto input = [&] { return graph.input(scalar_type(operand->shape.type), graph.nodes().size()); };
    operands.push_back({input(), is_complex(operand->shape.type) ? input() : Scalar{}});
  }
  apply_elementwise(instruction, operands);
  double operations = 0;
  for (const ScalarNode& node : graph.nodes()) {
    if (node.op == ScalarOp::kConstant || node.op == ScalarOp::kInput || node.op == ScalarOp::kBitcast) continue;
    operations += node.op == ScalarOp::kDiv || node.op == ScalarOp::kSqrt ? kSlowOperation : 1;
  }
  return operations;
}

double scalar_operations(const Instruction& instruction) {
  static std::mutex mutex;
  static std::map<std::tuple<Opcode, ElementType, ElementType>, double> counts;
  const std::lock_guard lock(mutex);
  const auto key = std::tuple(instruction.opcode, instruction.operands[0]->shape.type, instruction.shape.type);
  const auto found = counts.find(key);
  return found != counts.end() ? found->second : counts[key] = count_scalar_operations(instruction);
}

class Demand {
 public:
  explicit Demand(const DeviceRates& device) : device_(device) {}

  KernelDemand of_fusion(const Instruction& fusion) {
    const Computation& body = fusion.body();
    is_scalar_ = fusion.get<Fusion>().kind == Fusion::Kind::kUnrolled && !device_.is_gpu;
    // By id: how many of its elements are used.
    std::vector<double> used(body.size());
    for (const Instruction* result : body.results) {
      used[result->id] = elements_of(result->shape);
      touch(result->shape, written_elements(*result));
    }
    for (int id = body.size(); id-- > 0;) {
      const Instruction& instruction = *body.instructions()[id];
      const double all = elements_of(instruction.shape);
      const double share = all > 0 && !instruction.shape.is_tuple() ? std::min(used[id] / all, 1.0) : 1;
      if (instruction.is(kParameter)) touch(instruction.shape, share * all);
      demand_.operations += share * operations(instruction);
      for (size_t i = 0; i < instruction.operands.size(); ++i) {
        const bool is_in_place = i == 0 && instruction.is(kDynamicUpdateSlice) && !contains(body.results, &instruction);
        const double read = is_in_place ? all : read_elements(instruction, i);
        used[instruction.operands[i]->id] += instruction.is(kBroadcast) ? std::min(used[id], read) : share * read;
      }
    }
    return demand_;
  }

  // In a chain that will be fused, whatever reads a stored array pays for that, and the head pays for the one write.
  KernelDemand of_unfused(const Instruction& instruction) {
    if (is_view(instruction)) return {};
    demand_.operations = operations(instruction);
    bool is_head = true;
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      const Instruction* source = instruction.operands[i];
      double read = read_elements(instruction, i);
      while (is_view(*source) && !source->operands.empty()) source = source->operands[0];
      read = std::min(read, elements_of(source->shape));
      if (!fuses_into_users(*source) || !(fuses_into_users(instruction) || instruction.is(kReduce))) {
        touch(source->shape, read);
      } else if (read >= elements_of(instruction.shape)) {
        is_head = false;
      }
    }
    for (int i = 0; is_head && i < instruction.shape.result_count(); ++i) {
      const Shape& result = instruction.shape.result(i);
      touch(result, instruction.shape.is_tuple() ? elements_of(result) : written_elements(instruction));
    }
    return demand_;
  }

 private:
  static double read_elements(const Instruction& instruction, size_t operand) {
    const bool selects = instruction.is(kSlice) || instruction.is(kDynamicSlice) || instruction.is(kGather);
    if (operand == 0 && selects) return elements_of(instruction.shape);
    if (operand == 0 && instruction.is(kDynamicUpdateSlice)) return 0;
    if (operand == 0 && instruction.is(kScatter)) return written_elements(instruction);
    return elements_of(instruction.operands[operand]->shape);
  }

  static double written_elements(const Instruction& instruction) {
    if (instruction.is(kDynamicUpdateSlice)) return elements_of(instruction.operands[1]->shape);
    return elements_of(instruction.is(kScatter) ? instruction.operands.back()->shape : instruction.shape);
  }

  // A small array is likely still in a cache.
  void touch(const Shape& array, double elements) {
    const int64_t cache_bytes = device_.cache_bytes * (device_.is_gpu ? 1 : device_.cores);
    (array.bytes() <= cache_bytes / 4 ? demand_.cached_bytes : demand_.memory_bytes) +=
        elements * byte_width(array.type);
  }

  double vectors(double elements, ElementType type) const {
    if (is_scalar_) return elements;
    const int width = std::max(byte_width(part_type(type)), 4);
    return std::ceil(elements * width / static_cast<double>(device_.vector_bytes));
  }

  double per_element(const Computation& body) const {
    double sum = 0;
    for (const auto& instruction : body.instructions())
      sum += is_elementwise(instruction->opcode) ? scalar_operations(*instruction) : 0;
    return sum;
  }

  double operations(const Instruction& instruction) const {
    if (instruction.operands.empty() || instruction.shape.result_count() == 0) return 0;
    const double elements = elements_of(instruction.shape);
    const ElementType type = instruction.operands.back()->shape.type;
    const double inputs = elements_of(instruction.operands[0]->shape);
    if (is_view(instruction) || instruction.is(kGetTupleElement)) return 0;
    if (device_.is_gpu) {
      const OperationCounts counts = count_operations(instruction);
      return vectors(counts.flops + kTranscendentalOperations * counts.transcendentals, type);
    }
    if (is_elementwise(instruction.opcode)) return vectors(elements, type) * scalar_operations(instruction);
    switch (instruction.opcode) {
      case kConcatenate:
      case kDynamicUpdateSlice:
        return vectors(written_elements(instruction), instruction.shape.type);
      case kGather:
        return vectors(elements, instruction.shape.type) + 4 * elements_of(instruction.operands[1]->shape);
      case kScatter:
        return vectors(written_elements(instruction), type) * (2 + per_element(instruction.body())) +
               8 * elements_of(instruction.operands[instruction.operands.size() / 2]->shape);
      case kReduce:
        return vectors(inputs, type) * per_element(instruction.body());
      case kCumulative:
        return 12 * vectors(inputs, type);
      case kTopK:
        return 8 * vectors(inputs, type);
      case kSort:
        return vectors(count_operations(instruction).flops, type) * 4;
      case kRngBitGenerator:
        return 60 * vectors(elements_of(instruction.shape.result(1)), ElementType::kU32);
      default:
        return vectors(count_operations(instruction).flops, type);
    }
  }

  const DeviceRates& device_;
  KernelDemand demand_;
  bool is_scalar_ = false;
};

}  // namespace

KernelDemand demand_of(const Instruction& instruction, const DeviceRates& device) {
  return instruction.is(kFusion) ? Demand(device).of_fusion(instruction) : Demand(device).of_unfused(instruction);
}

}  // namespace stretto
