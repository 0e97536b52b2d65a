#include "cuda/codegen/nest_kernels.h"

#include "cuda/codegen/launch_list.h"
#include "cuda/codegen/reduction_layout.h"
#include "kernel/lower.h"

namespace stretto::cuda {
namespace {

using Role = Variable::Role;

// The parts of a concatenation share a launch, unless they are so many that it is better for equal ones to share code.
constexpr size_t kMostJoinedNests = 16;

const Instruction* find_in(const Instruction& fusion, Opcode opcode) {
  for (const Instruction* root : fusion.body().results) {
    if (root->is(Opcode::kGetTupleElement)) root = root->operands[0];
    if (root->is(opcode)) return root;
  }
  return nullptr;
}

// Lowering calls a window's innermost dimension parallel, which it is within one update. Across updates it is not, if
// an index moves the window along it.
std::vector<int> separate_variables(const Instruction& scatter, const Nest& nest) {
  std::vector<int> parallel = nest.variables_that(Role::kParallel);
  const auto& indexing = scatter.get<Indexing>();
  const Dims whole = joined(indexing.collapsed_dims, indexing.operand_batching_dims);
  if (contains(indexing.window_dims, scatter.operands.back()->shape.rank() - 1) &&
      contains(indexing.indexed_dims, other_dims(scatter.operands[0]->shape.rank(), whole).back())) {
    std::erase_if(parallel, [last = nest.variables_that(Role::kOrdered).back()](int it) { return it > last; });
  }
  return parallel;
}

Kernel lower_for_gpu(const Instruction& fusion, const Dims& planes, const Target& target, const Knobs& knobs) {
  Kernel whole = lower_fusion(fusion, planes, 1, 1);
  if (whole.nests.empty() || !whole.nests[0]->reduction || find_in(fusion, Opcode::kReduce) == nullptr) return whole;
  const int64_t subtrees = choose_subtrees(*whole.nests[0], target, knobs);
  return subtrees == 1 ? std::move(whole) : lower_fusion(fusion, planes, 1, subtrees);
}

void add_nest(const Instruction& fusion, const NestPlanning& planning) {
  const Nest& nest = *planning.nest;
  if (nest.reduction) return add_reduction(planning);
  if (!nest.variables_that(Role::kOrdered).empty())
    return add_scatter(planning, separate_variables(*find_in(fusion, Opcode::kScatter), nest));
  const ThreadSpace space = parallel_space(nest);
  if (!add_transposition(planning, space)) add_map(planning, space);
}

}  // namespace

std::vector<ArrayReference> take_arrays(Nest& nest) {
  const Dims first_bytes = rebase_arrays(nest);
  const auto spare_bytes = [&](int array) { return first_bytes[array] & (kArrayAlignment - 1); };
  for (const Access& access : accesses_of(nest))
    const_cast<Affine*>(access.index)->constant += spare_bytes(access.array) / byte_width(access.type);
  std::vector<ArrayReference> arrays;
  for (int array : renumber_arrays(nest)) arrays.push_back({array, first_bytes[array] - spare_bytes(array)});
  return arrays;
}

FusionPlan plan_nests(const Instruction& fusion, const Dims& planes, const Target& target, const Knobs& knobs) {
  Kernel kernel = lower_for_gpu(fusion, planes, target, knobs);
  FusionPlan plan{.temporary_bytes = kernel.temporary_bytes, .updated_operands = kernel.updated_operands};
  if (kernel.nests.size() == 1 && kernel.updated_operands == 0)
    plan.overwritable = overwritable_arrays(*kernel.nests[0]);
  std::erase_if(plan.overwritable, [&](std::pair<int, int> arrays) {
    const Shape& result = fusion.shape.result(arrays.second - std::ssize(fusion.operands));
    return fusion.operands[arrays.first]->shape.bytes() != result.bytes();
  });
  std::erase_if(kernel.nests, [](const auto& nest) { return nest->iterations() == 0; });
  const bool joins =
      kernel.nests.size() > 1 && kernel.nests.size() <= kMostJoinedNests &&
      std::ranges::none_of(kernel.nests, [](const auto& it) { return it->reduction || may_transpose(*it); });
  for (auto next = kernel.nests.begin(); next != kernel.nests.end();) {
    std::vector<SharedNest> nests;
    std::vector<ArrayReference> arrays;
    std::string signature = "nest";
    do {
      arrays = joined(std::move(arrays), take_arrays(**next));
      append_signature(**next, signature);
      nests.push_back(std::move(*next));
    } while (++next != kernel.nests.end() && joins);
    LaunchList launches(plan, fusion.operands.size() + fusion.shape.result_count(), std::move(arrays), signature);
    joins ? add_maps(nests, target, knobs, launches) : add_nest(fusion, {nests[0], target, knobs, launches});
  }
  return plan;
}

}  // namespace stretto::cuda
