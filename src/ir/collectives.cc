#include "ir/collectives.h"

namespace stretto {

using enum Opcode;

Instruction* all_gather(Builder& builder, Instruction* operand, DeviceGroups groups, int64_t dim) {
  return builder.make(kAllGather, {operand}, Collective{std::move(groups), {dim}});
}

Instruction* all_reduce(Builder& builder, Instruction* operand, DeviceGroups groups, Opcode combiner) {
  return builder.make(kAllReduce, {operand}, Collective{std::move(groups), {}, combiner});
}

Instruction* reduce_scatter(Builder& builder, Instruction* operand, DeviceGroups groups, int64_t dim, Opcode combiner) {
  return builder.make(kReduceScatter, {operand}, Collective{std::move(groups), {dim}, combiner});
}

Instruction* all_to_all(Builder& builder, Instruction* operand, DeviceGroups groups, int64_t dim) {
  return builder.make(kAllToAll, {operand}, Collective{std::move(groups), {dim}});
}

Instruction* collective_permute(Builder& builder, Instruction* operand, DeviceGroups pairs) {
  return builder.make(kCollectivePermute, {operand}, Collective{std::move(pairs)});
}

Instruction* partition_id(Builder& builder) { return builder.make(kPartitionId, Builder::Values{}); }

std::optional<Opcode> collective_combiner_of(const Computation& body) {
  if (body.parameters.size() != 2 || body.results.size() != 1) return std::nullopt;
  const Instruction& root = *body.results[0];
  if (!contains(std::span(kCombiners), root.opcode) || !std::ranges::is_permutation(root.operands, body.parameters))
    return std::nullopt;
  return root.opcode;
}

}  // namespace stretto
