// Programs of a few collectives of any kind, type and groups, with arguments and flags to run them on.
#pragma once

#include "comm/job.h"

namespace stretto::pretend {

struct RandomCollectives {
  Module module;
  std::vector<Arrays> arguments;  // by device
  Flags flags;
};

// `processes` has that of each device. Arrays have up to about `elements`.
RandomCollectives random_collectives(random::Random& random, const Dims& processes, int64_t elements);

}  // namespace stretto::pretend
