#include "cuda/codegen/nest_kernels.h"

#include "kernel/lower.h"

namespace stretto::cuda {
namespace {

using Role = Variable::Role;

// Has a long reduction with few results cut into as many subtrees as lowering ever makes.
constexpr int kWideMachineThreads = 32;

const Instruction* scatter_in(const Instruction& fusion) {
  const Instruction* root = fusion.body().results[0];
  if (root->is(Opcode::kGetTupleElement)) root = root->operands[0];
  return root->is(Opcode::kScatter) ? root : nullptr;
}

// Lowering calls a window's innermost dimension parallel, which it is within one update. Across updates it is not, if
// an index moves the window along it.
bool slides_along_rows(const Instruction& scatter) {
  const auto& indexing = scatter.get<Indexing>();
  if (!contains(indexing.window_dims, scatter.operands.back()->shape.rank() - 1)) return false;
  const Dims whole = joined(indexing.collapsed_dims, indexing.operand_batching_dims);
  return contains(indexing.indexed_dims, other_dims(scatter.operands[0]->shape.rank(), whole).back());
}

KernelLaunch launch_of(std::unique_ptr<Nest> source, bool rows_collide) {
  const Dims first_bytes = rebase_arrays(*source);
  const std::vector<int> arrays = renumber_arrays(*source);
  const SharedNest nest = std::move(source);
  std::vector<int> parallel = nest->variables_that(Role::kParallel);
  const std::vector<int> ordered = nest->variables_that(Role::kOrdered);
  if (rows_collide && !ordered.empty())
    std::erase_if(parallel, [&](int variable) { return variable > ordered.back(); });
  const ThreadSpace space = coalesced_space(*nest, parallel);

  std::optional<KernelLaunch> launch;
  if (nest->reduction) launch = reduction_kernel(nest, space);
  if (!launch && ordered.empty()) launch = transposing_kernel(nest, space);
  if (!launch) launch = map_kernel(nest, space);
  launch->code.signature = rows_collide ? "colliding nest" : "nest";
  append_signature(*nest, launch->code.signature);
  launch->code.arrays = static_cast<int>(arrays.size());
  for (int array : arrays) launch->arrays.push_back({array, first_bytes[array]});
  return *std::move(launch);
}

}  // namespace

FusionPlan plan_nests(const Instruction& fusion, const Dims& planes) {
  const Instruction* scatter = scatter_in(fusion);
  Kernel kernel = lower_fusion(fusion, planes, scatter != nullptr ? 1 : kWideMachineThreads);
  FusionPlan plan{.temporary_bytes = kernel.temporary_bytes, .updated_operands = kernel.updated_operands};
  if (kernel.nests.size() == 1 && kernel.updated_operands == 0)
    plan.overwritable = overwritable_arrays(*kernel.nests[0]);
  std::erase_if(plan.overwritable, [&](std::pair<int, int> arrays) {
    const Shape& result = fusion.shape.result(arrays.second - std::ssize(fusion.operands));
    return fusion.operands[arrays.first]->shape.bytes() != result.bytes();
  });
  for (std::unique_ptr<Nest>& nest : kernel.nests) {
    if (nest->iterations() == 0) continue;
    plan.launches.push_back(launch_of(std::move(nest), scatter != nullptr && slides_along_rows(*scatter)));
  }
  return plan;
}

}  // namespace stretto::cuda
