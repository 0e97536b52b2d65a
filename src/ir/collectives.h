// Builds collectives on one array. `Collective` in attributes.h says what each means.
#pragma once

#include "ir/builder.h"

namespace stretto {

using DeviceGroups = Shared<std::vector<Dims>>;

Instruction* all_gather(Builder& builder, Instruction* operand, DeviceGroups groups, int64_t dim);
Instruction* all_reduce(Builder& builder, Instruction* operand, DeviceGroups groups, Opcode combiner = Opcode::kAdd);
Instruction* reduce_scatter(Builder& builder, Instruction* operand, DeviceGroups groups, int64_t dim,
                            Opcode combiner = Opcode::kAdd);
Instruction* all_to_all(Builder& builder, Instruction* operand, DeviceGroups groups, int64_t dim);
Instruction* collective_permute(Builder& builder, Instruction* operand, DeviceGroups pairs);
// The device's number, as a u32.
Instruction* partition_id(Builder& builder);

constexpr bool has_combiner(Opcode opcode) { return opcode == Opcode::kAllReduce || opcode == Opcode::kReduceScatter; }
constexpr bool has_collective_dims(Opcode opcode) {
  return opcode == Opcode::kAllGather || opcode == Opcode::kReduceScatter || opcode == Opcode::kAllToAll;
}

inline constexpr Opcode kCombiners[] = {Opcode::kAdd, Opcode::kMultiply, Opcode::kMaximum, Opcode::kMinimum,
                                        Opcode::kAnd, Opcode::kOr,       Opcode::kXor};
// Which of those a body applies to its two parameters, if that is all it does.
std::optional<Opcode> collective_combiner_of(const Computation& body);

}  // namespace stretto
