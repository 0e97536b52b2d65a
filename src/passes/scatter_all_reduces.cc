#include "passes/scatter_all_reduces.h"

#include <unordered_map>

#include "ir/collectives.h"
#include "passes/trip_count.h"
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

  // Offsets have been hoisted out of loops, and enter them as state that does not change.
  void enter_loops(const Computation& computation) {
    for (const auto& loop : computation.instructions()) {
      if (!loop->is(Opcode::kWhile)) continue;
      for (const Instruction* parameter : loop->body(1).parameters) {
        if (is_integer(parameter->shape.type) && is_unchanged_state(*loop, parameter->position()))
          values_.emplace(parameter, of(*loop->operands[parameter->position()]));
      }
      enter_loops(loop->body(1));
    }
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

// Whether a part of its result follows from a part of its operand.
bool passes_parts(const Instruction& step) {
  return step.is(Opcode::kReshape) || step.is(Opcode::kTranspose) || step.is(Opcode::kConvert);
}

// The dimension of its operand whose `parts` are those of its result along `dim`, or -1.
int64_t dim_before(const Instruction& step, int64_t dim, int64_t parts) {
  if (step.is(Opcode::kTranspose)) return step.dimensions()[dim];
  if (!step.is(Opcode::kReshape)) return dim;
  const Dims& from = step.operands[0]->shape.dims;
  const int64_t leading = product(std::span(step.shape.dims).first(dim));
  for (int64_t other = 0; other < std::ssize(from); ++other) {
    if (product(std::span(from).first(other)) == leading && from[other] % parts == 0) return other;
  }
  return -1;
}

// The part of `value` along `dim`, from a reduce-scatter in place of `sum`. Null if there is no such part of the sum.
Instruction* own_part(Builder& builder, const Instruction& value, int64_t dim, const Instruction& sum) {
  const auto& how = sum.get<Collective>();
  if (&value == &sum) {
    Instruction* scatter = reduce_scatter(builder, sum.operands[0], how.groups, dim, how.combiner);
    scatter->name = sum.name;
    return scatter;
  }
  const int64_t before = dim_before(value, dim, how.group_size());
  Instruction* part = before < 0 ? nullptr : own_part(builder, *value.operands[0], before, sum);
  if (part == nullptr) return nullptr;
  Instruction step = value.with_operands({part});
  step.shape.dims[dim] /= how.group_size();
  return builder.computation().add(std::move(step));
}

}  // namespace

void scatter_all_reduces(Module& module, bool assume_own_part) {
  if (module.distribution.device_count == 1) return;
  DeviceValues values(module.distribution.device_count);
  values.enter_loops(*module.entry);
  for_each_sequence(*module.entry, [&](Computation& computation) {
    const auto users = computation.users();
    const auto only_reader = [&](const Instruction* value) {
      return users[value->id].size() == 1 && !contains(computation.results, value) ? users[value->id][0] : nullptr;
    };
    std::unordered_map<const Instruction*, std::pair<const Instruction*, int64_t>> sums;  // by slice, with a dimension
    for (const auto& sum : computation.instructions()) {
      if (!sum->is(Opcode::kAllReduce)) continue;
      const Instruction* whole = sum.get();
      while (only_reader(whole) != nullptr && passes_parts(*only_reader(whole))) whole = only_reader(whole);
      const Instruction* slice = only_reader(whole);
      if (slice == nullptr || !slice->is(Opcode::kDynamicSlice) || slice->operands[0] != whole) continue;
      const int64_t dim = scattered_dim(*slice, sum->get<Collective>(), values, assume_own_part);
      if (dim >= 0) sums[slice] = {sum.get(), dim};
    }
    if (sums.empty()) return;
    computation.rewrite([&](Instruction& slice) -> Instruction* {
      if (!sums.contains(&slice)) return nullptr;
      const auto [sum, dim] = sums.at(&slice);
      Builder builder(computation, sum);
      return own_part(builder, *slice.operands[0], dim, *sum);
    });
    computation.remove_dead();
  });
}

}  // namespace stretto
