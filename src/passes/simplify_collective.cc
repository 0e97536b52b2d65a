#include "passes/patterns.h"
#include "passes/simplify_rules.h"

namespace stretto {

Replacement simplify_collective(Builder& builder, const Instruction& collective) {
  const Values& operands = collective.operands;
  if (collective.is(Opcode::kRaggedAllToAll)) {
    const bool moves_nothing =
        is_empty(operands[0]->shape) || is_empty(collective.shape) || is_empty(operands[2]->shape);
    return moves_nothing ? Replacement(Values{operands[1]}) : std::nullopt;
  }
  Collective attributes = collective.get<Collective>();
  // These two give zeros to a device that is in no group.
  const bool may_give_zeros = collective.is(Opcode::kCollectiveBroadcast) || collective.is(Opcode::kCollectivePermute);
  if (!may_give_zeros && attributes.group_size() == 1) return operands;

  Dims kept;
  for (int64_t i = 0; i < std::ssize(operands); ++i) {
    if (!is_empty(operands[i]->shape)) kept.push_back(i);
  }
  if (kept.size() == operands.size()) return std::nullopt;
  if (!attributes.dims.empty()) attributes.dims = pick(attributes.dims, kept);
  Value narrower = kept.empty() ? nullptr : builder.make(collective.opcode, pick(operands, kept), attributes);
  Values results;
  for (int64_t i = 0, next = 0; i < std::ssize(operands); ++i) {
    results.push_back(is_empty(operands[i]->shape) ? builder.constant(Literal(collective.shape.result(i)))
                                                   : builder.result(narrower, next++));
  }
  return results;
}

}  // namespace stretto
