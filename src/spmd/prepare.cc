#include "spmd/prepare.h"

#include <array>
#include <unordered_set>

#include "ir/own_targets.h"
#include "passes/expand_rules.h"
#include "spmd/factors.h"

namespace stretto::spmd {
namespace {

using enum Opcode;

constexpr int kMostCopiedInstructions = 16;

using Instructions = std::unordered_set<const Instruction*>;

// A copy of one of `tied` would not share its sharding.
bool is_generated(const Instruction& value, const Instructions& tied, int& budget) {
  if (tied.contains(&value)) return false;
  if (value.shape.rank() == 0) return !value.shape.is_tuple();
  const bool is_pure = is_elementwise(value.opcode) ||
                       contains(std::array{kConstant, kIota, kBroadcast, kReshape, kSlice}, value.opcode);
  --budget;
  return is_pure && budget >= 0 && std::ranges::all_of(value.operands, [&](const Instruction* operand) {
           return is_generated(*operand, tied, budget);
         });
}

Value copy_of(Computation& computation, Value value) {
  if (value->shape.rank() == 0) return value;
  Values operands;
  for (Value operand : value->operands) operands.push_back(copy_of(computation, operand));
  return computation.add(value->with_operands(std::move(operands)));
}

void split_generated_arrays(Computation& computation) {
  Instructions used, tied;
  for (const auto& op : computation.instructions()) {
    if (op->is(kCustomCall) && op->get<CustomCall>().target == kShardAlike)
      tied.insert(op->operands.begin(), op->operands.end());
  }
  computation.rewrite([&](Instruction& reader) -> Value {
    for (Value& operand : reader.operands) {
      int budget = kMostCopiedInstructions;
      if (operand->shape.rank() == 0 || !is_generated(*operand, tied, budget)) continue;
      if (!used.insert(operand).second) operand = copy_of(computation, operand);
    }
    return nullptr;
  });
}

// Explicit sharding puts a constraint on an argmax's iota, which would hide it.
void uncover_arg_extrema(const Computation& computation) {
  for (const auto& reduce : computation.instructions()) {
    if (!reduce->is(kReduce) || reduce->operands.size() != 4) continue;
    for (size_t i = 1; i < 4; ++i) {
      Value source = behind_shardings(reduce->operands[i]);
      if (source->operands.empty()) reduce->operands[i] = source;
    }
  }
}

}  // namespace

void prepare(Computation& entry) {
  for_each_sequence(entry, [](Computation& computation) {
    uncover_arg_extrema(computation);
    if (expand_arg_extrema(computation)) computation.remove_dead();
    split_generated_arrays(computation);
  });
}

}  // namespace stretto::spmd
