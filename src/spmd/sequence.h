// Writes one device's version of a computation, with the loops, conditionals and manual computations in it.
#pragma once

#include <list>

#include "spmd/arrays.h"
#include "spmd/propagate.h"

namespace stretto::spmd {

// What holds for a whole module.
struct Setting {
  const Mesh& mesh;
  const Placements& placements;
  int64_t device_count = 1;
  bool free_random_bits = false;
  std::list<DeviceLists> orders;

  DeviceLists& devices_in(const Shared<Dims>& order);
};

// Appends to `target`, and returns the results as they are `wanted`.
Values partition_sequence(Setting& setting, const Computation& source, Target& target,
                          const std::vector<Shard>& arguments, const std::vector<Placement>& wanted);

// The same shard after the devices have taken other positions.
Value reordered(ShardBuilder& builder, Value shard, const Placement& placement, const DeviceLists& from,
                const DeviceLists& to);

}  // namespace stretto::spmd
