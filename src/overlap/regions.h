// Finds the part of a computation that can follow a collective into chunks.
#pragma once

#include "overlap/chunks.h"
#include "overlap/policy.h"

namespace stretto::overlap {

struct Region {
  int64_t length = 0;           // see `Cut`
  std::map<int, Cuts> members;  // by id
};

// Whether the flags let it be cut.
bool may_be_fused(const Instruction& collective, const Policy& policy);

class RegionFinder {
 public:
  RegionFinder(const Computation& computation, const Policy& policy);

  // The region around a collective with its result cut along `dim`, or nothing if that is too short. It holds what
  // makes the operand for it alone, what reads the result up to the next contraction, and the way to any further
  // collective that can be cut alike: then one chunk can be a whole layer ahead of the next.
  std::optional<Region> grow(const Instruction& collective, int64_t dim, int64_t chunks) const;

  // No later region will hold its members.
  void claim(const Region& region);
  bool is_claimed(int id) const { return claimed_[id]; }

 private:
  void add_readers(Region& region, const Instruction& collective) const;
  void add_producers(Region& region) const;
  bool may_join(const Region& region, const Instruction& instruction) const;

  const Computation& computation_;
  const Policy& policy_;
  std::vector<Values> users_;
  std::vector<bool> claimed_, is_result_;
};

// Whether it is one of the two things that xla_tpu_megacore_fusion_allow_ags lets an all-gather fuse with.
inline bool is_wide_partner(const Instruction& instruction) {
  return instruction.is(Opcode::kConvolution) || instruction.is(Opcode::kAllReduce);
}

}  // namespace stretto::overlap
