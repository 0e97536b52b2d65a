// The kernels of loop fusions.
#pragma once

#include <memory>

#include "cuda/codegen/kernel.h"
#include "cuda/codegen/thread_space.h"

namespace stretto::cuda {

class LaunchList;

FusionPlan plan_nests(const Instruction& fusion, const Dims& planes, const Target& target, const Knobs& knobs);

using SharedNest = std::shared_ptr<const Nest>;

// Where the launches of one nest go, and what their choices depend on.
struct NestPlanning {
  SharedNest nest;
  const Target& target;
  const Knobs& knobs;
  LaunchList& launches;
};

// Threads share the points of `space`, and each loops over the other variables in their order.
void add_map(const NestPlanning& planning, const ThreadSpace& space);
// Declines unless large loads run along another variable than the stores do. Those then go through shared memory.
bool add_transposition(const NestPlanning& planning, const ThreadSpace& space);
void add_reduction(const NestPlanning& planning);
// For a nest with ordered variables. Updates collide only if they agree in all the `separate` ones.
void add_scatter(const NestPlanning& planning, const std::vector<int>& separate);

}  // namespace stretto::cuda
