#include "passes/transpose_partial_sums.h"

#include <unordered_set>

#include "ir/collectives.h"

namespace stretto {
namespace {

const Instruction* behind_convert(const Instruction* value) {
  return value->is(Opcode::kConvert) ? value->operands[0] : value;
}

}  // namespace

void transpose_partial_sums(Module& module) {
  if (module.distribution.device_count == 1) return;
  for_each_sequence(*module.entry, [](Computation& computation) {
    const auto users = computation.users();
    const auto is_read_once = [&](const Instruction* value) {
      return users[value->id].size() == 1 && !contains(computation.results, value);
    };
    std::unordered_set<const Instruction*> movable;
    for (const auto& transpose : computation.instructions()) {
      if (!transpose->is(Opcode::kTranspose)) continue;
      const Instruction* sum = behind_convert(transpose->operands[0]);
      if (has_combiner(sum->opcode) && sum->operands[0]->is(Opcode::kDot) && is_read_once(transpose->operands[0]) &&
          is_read_once(sum) && is_read_once(sum->operands[0]))
        movable.insert(transpose.get());
    }
    if (movable.empty()) return;
    computation.rewrite([&](Instruction& transpose) -> Instruction* {
      if (!movable.contains(&transpose)) return nullptr;
      const Instruction& sum = *behind_convert(transpose.operands[0]);
      Collective attributes = sum.get<Collective>();
      for (int64_t& dim : attributes.dims) dim = position_of(transpose.dimensions(), dim);
      Builder builder(computation, &sum);
      Instruction* turned =
          builder.make(sum.opcode, {builder.transpose(sum.operands[0], transpose.dimensions())}, attributes);
      turned->name = sum.name;
      return builder.convert(turned, transpose.shape.type);
    });
    computation.remove_dead();
  });
}

}  // namespace stretto
