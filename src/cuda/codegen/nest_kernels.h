// The kernels of loop fusions.
#pragma once

#include <memory>

#include "cuda/codegen/kernel.h"
#include "cuda/codegen/thread_space.h"

namespace stretto::cuda {

class LaunchList;

FusionPlan plan_nests(const Instruction& fusion, const Dims& planes, const Target& target, const Knobs& knobs);

// Numbers the nest's arrays from 0, and gives what they were. Nests that differ only in where they start then share
// their code, and each array still starts on a boundary.
std::vector<ArrayReference> take_arrays(Nest& nest);

using SharedNest = std::shared_ptr<const Nest>;

// The points of a nest that has only parallel variables, or the results of a reduction.
inline ThreadSpace parallel_space(const Nest& nest) {
  return coalesced_space(nest, nest.variables_that(Variable::Role::kParallel));
}

// Where the launches of one nest go, and what their choices depend on.
struct NestPlanning {
  SharedNest nest;
  const Target& target;
  const Knobs& knobs;
  LaunchList& launches;
};

// Threads share the points of `space`, and each loops over the other variables in their order.
void add_map(const NestPlanning& planning, const ThreadSpace& space);
// One launch for element-wise nests that may run in any order, each on blocks of its own. The list's arrays are those
// of each nest in turn.
void add_maps(const std::vector<SharedNest>& nests, const Target& target, const Knobs& knobs, LaunchList& launches);
bool may_transpose(const Nest& nest);
// Declines unless large loads run along another variable than the stores do. Those then go through shared memory.
bool add_transposition(const NestPlanning& planning, const ThreadSpace& space);
void add_reduction(const NestPlanning& planning);
// For a nest with ordered variables. Updates collide only if they agree in all the `separate` ones.
void add_scatter(const NestPlanning& planning, const std::vector<int>& separate);

}  // namespace stretto::cuda
