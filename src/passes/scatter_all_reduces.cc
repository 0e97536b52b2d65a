#include "passes/scatter_all_reduces.h"

#include <unordered_map>

#include "ir/collectives.h"
#include "reference/interpreter.h"

namespace stretto {
namespace {

// Small integers that follow from the device's number and from constants alone.
class DeviceValues {
 public:
  using ByDevice = std::vector<Literal>;  // just one if it is the same on all, and none if it is not known

  explicit DeviceValues(int64_t devices) : devices_(devices) {}

  const ByDevice& of(const Instruction& instruction, int depth = 0) {
    if (const auto known = values_.find(&instruction); known != values_.end()) return known->second;
    return values_[&instruction] = evaluate(instruction, depth);
  }

 private:
  ByDevice evaluate(const Instruction& instruction, int depth) {
    constexpr int kDeepest = 32;
    if (instruction.is(Opcode::kConstant)) return {instruction.literal()};
    constexpr Opcode kMoves[] = {Opcode::kBroadcast,   Opcode::kDynamicSlice, Opcode::kIota,
                                 Opcode::kPartitionId, Opcode::kReshape,      Opcode::kSlice};
    const bool is_plain = is_elementwise(instruction.opcode) || contains(std::span(kMoves), instruction.opcode);
    if (!is_plain || depth == kDeepest || instruction.shape.elements() > devices_) return {};
    size_t count = instruction.is(Opcode::kPartitionId) ? devices_ : 1;
    for (const Instruction* operand : instruction.operands) {
      if (of(*operand, depth + 1).empty()) return {};
      count = std::max(count, of(*operand).size());
    }
    ByDevice values;
    for (int64_t device = 0; device < count; ++device) {
      std::vector<Literal> operands;
      for (const Instruction* operand : instruction.operands)
        operands.push_back(of(*operand)[device % of(*operand).size()]);
      values.push_back(interpret_instruction(instruction, std::move(operands), {.device = device})[0]);
    }
    return values;
  }

  int64_t devices_;
  std::unordered_map<const Instruction*, ByDevice> values_;
};

// The dimension of which `slice` takes each member's own part, or -1.
int64_t scattered_dim(const Instruction& slice, const Collective& sum, DeviceValues& values, bool assume_own_part) {
  const Dims& whole = slice.operands[0]->shape.dims;
  const int64_t dim = std::ranges::mismatch(whole, slice.shape.dims).in1 - whole.begin();
  if (dim == std::ssize(whole)) return -1;
  const int64_t part = slice.shape.dims[dim];
  if (part * sum.group_size() != whole[dim] || slice.shape.elements() * sum.group_size() != product(whole)) return -1;
  const DeviceValues::ByDevice& offsets = values.of(*slice.operands[1 + dim]);
  if (offsets.size() < 2) return -1;
  for (const Dims& group : *sum.groups) {
    for (int64_t rank = 0; rank < std::ssize(group); ++rank) {
      if (!assume_own_part && offsets[group[rank]].integer_at(0) != rank * part) return -1;
    }
  }
  return dim;
}

}  // namespace

void scatter_all_reduces(Module& module, bool assume_own_part) {
  if (module.distribution.device_count == 1) return;
  for_each_sequence(*module.entry, [&](Computation& computation) {
    const auto users = computation.users();
    DeviceValues values(module.distribution.device_count);
    std::unordered_map<const Instruction*, int64_t> dims;
    for (const auto& sum : computation.instructions()) {
      if (!sum->is(Opcode::kAllReduce) || users[sum->id].size() != 1 || contains(computation.results, &*sum)) continue;
      const Instruction* slice = users[sum->id][0];
      if (!slice->is(Opcode::kDynamicSlice) || slice->operands[0] != &*sum) continue;
      const int64_t dim = scattered_dim(*slice, sum->get<Collective>(), values, assume_own_part);
      if (dim >= 0) dims[slice] = dim;
    }
    if (dims.empty()) return;
    computation.rewrite([&](Instruction& slice) -> Instruction* {
      if (!dims.contains(&slice)) return nullptr;
      const Instruction& sum = *slice.operands[0];
      const auto& how = sum.get<Collective>();
      Builder builder(computation, &sum);
      Instruction* scatter = reduce_scatter(builder, sum.operands[0], how.groups, dims.at(&slice), how.combiner);
      scatter->name = sum.name;
      return scatter;
    });
    computation.remove_dead();
  });
}

}  // namespace stretto
