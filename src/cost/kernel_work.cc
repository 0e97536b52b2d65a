#include "cost/kernel_work.h"

#include <cmath>
#include <mutex>

#include "ir/operation_counts.h"
#include "numerics/elementwise.h"
#include "numerics/sum_order.h"

namespace stretto {
namespace {

using enum Opcode;

// On a GPU, whose math functions are not Stretto's to count.
constexpr double kTranscendentalOperations = 10;
// What a division or a square root costs, in additions.
constexpr double kSlowOperation = 8;
// What folding a vector's lanes into one result costs.
constexpr double kFoldOperations = 12;

double elements_of(const Shape& shape) { return static_cast<double>(shape.result(0).elements()); }

bool is_view(const Instruction& instruction) {
  constexpr Opcode kViews[] = {kBroadcast, kDynamicSlice, kIota, kPad, kReshape, kReverse, kSlice, kTranspose};
  return contains(std::span(kViews), instruction.opcode);
}

bool fuses_into_users(const Instruction& instruction) {
  return is_view(instruction) || is_elementwise(instruction.opcode);
}

// Whether each result comes from the lanes of a vector, and not from a lane of its own.
bool sums_lanes(const Instruction& reduce) {
  const Dims& dims = reduce.operands[0]->shape.dims;
  return contains(reduce.dimensions(), std::ssize(dims) - 1) && dims.back() > kLeafLanes;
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
  Demand(const DeviceRates& device, const Residence& residence) : device_(device), residence_(residence) {}

  KernelDemand of_fusion(const Instruction& fusion) {
    const Computation& body = fusion.body();
    is_scalar_ = fusion.get<Fusion>().kind == Fusion::Kind::kUnrolled && !device_.is_gpu;
    // By id: how many of its elements are used.
    std::vector<double> used(body.size());
    for (const Instruction* result : body.results) {
      used[result->id] = elements_of(result->shape);
      write(result->shape, written_elements(*result));
    }
    for (int id = body.size(); id-- > 0;) {
      const Instruction& instruction = *body.instructions()[id];
      const double all = elements_of(instruction.shape);
      const double share = all > 0 && !instruction.shape.is_tuple() ? std::min(used[id] / all, 1.0) : 1;
      if (instruction.is(kParameter)) read(*fusion.operands[instruction.position()], share * all);
      demand_.operations += share * operations(instruction);
      for (size_t i = 0; i < instruction.operands.size(); ++i) {
        const bool is_in_place = i == 0 && instruction.is(kDynamicUpdateSlice) && !contains(body.results, &instruction);
        const double needed = is_in_place ? all : read_elements(instruction, i);
        used[instruction.operands[i]->id] += instruction.is(kBroadcast) ? std::min(used[id], needed) : share * needed;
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
      double needed = read_elements(instruction, i);
      while (is_view(*source) && !source->operands.empty()) source = source->operands[0];
      needed = std::min(needed, elements_of(source->shape));
      if (!fuses_into_users(*source) || !(fuses_into_users(instruction) || instruction.is(kReduce))) {
        read(*source, needed);
      } else if (needed >= elements_of(instruction.shape)) {
        is_head = false;
      }
    }
    for (int i = 0; is_head && i < instruction.shape.result_count(); ++i) {
      const Shape& result = instruction.shape.result(i);
      write(result, instruction.shape.is_tuple() ? elements_of(result) : written_elements(instruction));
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

  void touch(const Shape& array, double elements, bool is_standing) {
    demand_.memory_bytes +=
        elements * byte_width(array.type) * residence_.weight(static_cast<double>(array.bytes()), is_standing);
  }
  void write(const Shape& array, double elements) { touch(array, elements, false); }
  void read(const Instruction& array, double elements) {
    const Instruction& source = array.is(kReshape) ? *array.operands[0] : array;
    touch(array.shape, elements, source.is(kParameter) || source.is(kConstant));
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
        return vectors(inputs, type) * (1 + per_element(instruction.body())) +
               (sums_lanes(instruction) && !is_scalar_ ? kFoldOperations * elements : 0);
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
  const Residence& residence_;
  KernelDemand demand_;
  bool is_scalar_ = false;
};

}  // namespace

Residence::Residence(const DeviceRates& device, int64_t standing_bytes) {
  const auto cache_bytes = static_cast<double>(device.cache_bytes);
  const double memory_rate = device.memory_bytes_per_second;
  near_bytes_ = device.is_gpu ? cache_bytes / 4 : cache_bytes * static_cast<double>(device.cores) / 3;
  near_weight_ =
      device.is_gpu ? 1 / CoreRates().cache_speedup : std::min(memory_rate / device.cache_bytes_per_second, 1.0);
  // On a CPU, tiles keep even a large temporary out of memory.
  far_weight_ = device.is_gpu ? 1 : std::min(memory_rate / device.shared_cache_bytes_per_second, 1.0);
  // Temporaries and other processes take their part of the shared cache.
  const double filled = static_cast<double>(standing_bytes) / static_cast<double>(device.shared_cache_bytes);
  evicted_share_ = std::clamp(2 * filled - 0.5, 0.0, 1.0);
}

double Residence::weight(double array_bytes, bool is_standing) const {
  return std::lerp(array_bytes <= near_bytes_ ? near_weight_ : far_weight_, 1, is_standing ? evicted_share_ : 0);
}

KernelDemand demand_of(const Instruction& instruction, const DeviceRates& device, const Residence& residence) {
  Demand demand(device, residence);
  return instruction.is(kFusion) ? demand.of_fusion(instruction) : demand.of_unfused(instruction);
}

}  // namespace stretto
