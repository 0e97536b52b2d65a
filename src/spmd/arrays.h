// The arrays of one computation while it is partitioned, each in every placement that has been asked of it so far.
// Nothing is moved until it is asked for, and broadcasts and iotas are made where they are wanted.
#pragma once

#include "spmd/shard_builder.h"

namespace stretto::spmd {

// Parameters of a loop's body that never change, and whose other placements are made once, before the loop.
struct Invariants {
  std::vector<bool> by_position;
  std::function<Shard(int64_t, const Placement&)> get;
};

class Arrays {
 public:
  Arrays(const Computation& source, const Invariants* invariants) : copies_(source.size()), invariants_(invariants) {}

  static bool is_made_on_demand(const Instruction& array) {
    return array.is(Opcode::kBroadcast) || array.is(Opcode::kIota);
  }
  // Whether every device can make any part of it alone.
  static bool is_everywhere(const Instruction& array);

  // For a tuple, `shards` are its parts.
  void define(const Instruction& instruction, std::vector<Shard> shards) {
    copies_[instruction.id] = std::move(shards);
  }
  const Shard& part(const Instruction& tuple, int64_t index) const { return copies_[tuple.id][index]; }

  Shard get(Target& target, const Instruction& array, const Placement& placement, const Instruction& reader);
  // The elements that each device would receive for that.
  double cost(const Instruction& array, const Placement& placement) const;

 private:
  bool is_invariant(const Instruction& array) const {
    return invariants_ != nullptr && array.is(Opcode::kParameter) && invariants_->by_position[array.position()];
  }
  std::pair<const Shard*, double> nearest(const Instruction& array, const Placement& placement) const;
  Shard make(Target& target, const Instruction& array, const Placement& placement, const Instruction& reader);

  std::vector<std::vector<Shard>> copies_;  // by id
  const Invariants* invariants_;
};

}  // namespace stretto::spmd
