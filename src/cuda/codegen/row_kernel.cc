#include "cuda/codegen/row_kernel.h"

#include <climits>
#include <numeric>
#include <set>

#include "cuda/codegen/reduction_layout.h"
#include "cuda/codegen/run_emitter.h"
#include "cuda/codegen/size_knob.h"
#include "kernel/lower.h"
#include "numerics/sum_order.h"

namespace stretto::cuda {
namespace {

using Role = Variable::Role;

constexpr int64_t kBlockThreads = 256, kWidestRun = 8, kMostRunCost = 1024;
// These bound a kernel's code, and its parameters.
constexpr size_t kMostStages = 8, kMostArrays = 128;
// With fewer rows than multiprocessors, longer ones are better spread over many blocks.
constexpr int64_t kLongestLoneRow = 8192;

ThreadSpace space_in_order(const Nest& nest) { return ordered_space(nest, nest.variables_that(Role::kParallel)); }

// The leading variables that number the rows, if some do.
std::optional<std::vector<int>> row_variables(const Nest& nest, int64_t rows) {
  std::vector<int> variables = nest.variables_that(Role::kParallel);
  size_t count = 0;
  int64_t covered = 1;
  while (count < variables.size() && covered < rows) covered *= nest.variables[variables[count++]].extent;
  if (covered != rows || (nest.reduction && count < variables.size())) return std::nullopt;
  variables.resize(count);
  return variables;
}

// Whether the access stays within the row's own share of the array, when that is cut into `rows` equal ones.
bool keeps_to_its_row(const Nest& nest, const Access& access, const std::vector<int>& variables, int64_t rows,
                      int64_t array_bytes) {
  const int64_t scalars = array_bytes / byte_width(access.type);
  if (access.guarded || scalars % rows != 0) return false;
  Affine within = *access.index;
  for (int64_t stride = scalars; int variable : variables) {
    stride /= nest.variables[variable].extent;
    if (within.scale_of(variable) != stride) return false;
    std::erase_if(within.terms, [&](const Affine::Term& term) { return term.atom == Atom::variable(variable); });
  }
  return nest.range_of(within).within(scalars / rows);
}

int64_t bytes_of(const Instruction& fusion, int array) {
  const int64_t result = array - std::ssize(fusion.operands);
  return (result < 0 ? fusion.operands[array]->shape : fusion.shape.result(result)).bytes();
}

bool suits_rows(const Nest& nest, int64_t rows, const Target& target) {
  if (rows < target.multiprocessors && nest.iterations() / rows > kLongestLoneRow) return false;
  if (nest.reduction) {
    const ReductionLayout layout = lay_out_reduction(nest, target, {});
    return layout.is_along_rows() && layout.leaf_lanes == kLeafLanes;
  }
  // What a kernel of its own would transpose through shared memory is left to that.
  const std::vector<int> variables = nest.variables_that(Role::kParallel);
  return variables.empty() || std::ranges::all_of(accesses_of(nest), [&](const Access& access) {
           return access.index->scale_of(variables.back()) == 0 || runs_along(*access.index, variables.back());
         });
}

// The same threads have a row in every reduction. They are as many as can be, so that few rows are in flight.
ReductionLayout common_layout(std::span<const RowStage> stages, int64_t rows, const Target& target) {
  ReductionLayout common = {.depth = INT_MAX, .width = kLeafLanes};
  for (const RowStage& stage : stages) {
    if (!stage.nest->reduction) continue;
    const ReductionLayout own = lay_out_reduction(*stage.nest, target, {});
    common.depth = std::min(common.depth, own.depth);
    common.width = std::min(common.width, own.width);
  }
  common.lane_threads = kLeafLanes / common.width;
  common.workers = std::min(int64_t{1} << common.depth, kBlockThreads / common.lane_threads);
  const int64_t each = common.result_threads();
  common.block_results =
      std::clamp(floor_of(rows / target.multiprocessors), floor_of(kWarpThreads / each), kBlockThreads / each);
  return common;
}

void emit_rows_of_map(GpuEmitter& e, const Nest& nest, int64_t rows, const ReductionLayout& common) {
  const ThreadSpace space = space_in_order(nest);
  const int64_t row_points = space.size() / rows, block_points = row_points * common.block_results;
  const int64_t affordable = floor_of(kMostRunCost / std::max<int64_t>(iteration_cost(nest), 1));
  const int64_t width = std::gcd(
      row_points, most_run_width(space, floor_of(std::min({kWidestRun, affordable, usual_run_width(nest, space)}))));
  ValueEmitter values(e, nest, e.arrays());
  RunEmitter runs(e, nest, values);
  Value* start = e.CreateMul(e.block(), e.int64(block_points));
  Value* limit = e.CreateAdd(start, e.int64(block_points));
  Value* end = e.CreateSelect(e.is_below(limit, space.size()), limit, e.int64(space.size()));
  const auto run = [&](Value* first) {
    runs.run(space, first, width, e.getTrue());
    runs.emit_stores();
  };
  e.loop(e.times_plus(e.thread(), width, start), end, common.threads() * width, run, true);
}

void emit_stage(GpuEmitter& e, const Nest& nest, int64_t rows, const ReductionLayout& common) {
  if (!nest.reduction) return emit_rows_of_map(e, nest, rows, common);
  ReductionLayout layout = lay_out_reduction(nest, e.target(), {});
  layout.results = space_in_order(nest);
  layout.width = common.width;
  layout.lane_threads = common.lane_threads;
  layout.workers = common.workers;
  layout.block_results = common.block_results;
  emit_reduction(e, nest, layout);
}

}  // namespace

SharedNest row_nest_of(const Instruction& fusion, const Dims& planes, const FusionPlan& alone) {
  if (!fusion.is(Opcode::kFusion) || fusion.get<Fusion>().kind == Fusion::Kind::kRoutine) return nullptr;
  if (alone.launches.size() != 1 || !alone.temporary_bytes.empty() || alone.updated_operands > 0) return nullptr;
  Kernel kernel = lower_fusion(fusion, planes, 1, 1);
  if (kernel.nests.size() != 1 || !kernel.nests[0]->variables_that(Role::kOrdered).empty()) return nullptr;
  return std::move(kernel.nests[0]);
}

bool can_share_rows(std::span<const RowStage> stages, const Target& target) {
  if (stages.size() > kMostStages || !stages[0].nest->reduction) return false;
  std::set<int> written, passed;
  size_t arrays = 0;
  for (const RowStage& stage : stages) {
    const auto results = stage.arrays.begin() + std::ssize(stage.fusion->operands);
    bool follows = &stage == stages.data();
    for (int array : std::span(stage.arrays.begin(), results)) {
      if (!written.contains(array)) continue;
      passed.insert(array);
      follows = true;
    }
    written.insert(results, stage.arrays.end());
    arrays += stage.arrays.size();
    if (!follows || arrays > kMostArrays) return false;
  }
  const int64_t rows = space_in_order(*stages[0].nest).size();
  return std::ranges::all_of(stages, [&](const RowStage& stage) {
    const Nest& nest = *stage.nest;
    const std::optional<std::vector<int>> variables = row_variables(nest, rows);
    if (!variables || !suits_rows(nest, rows, target)) return false;
    return std::ranges::all_of(accesses_of(nest), [&](const Access& access) {
      return !passed.contains(stage.arrays[access.array]) ||
             keeps_to_its_row(nest, access, *variables, rows, bytes_of(*stage.fusion, access.array));
    });
  });
}

FusionPlan plan_rows(std::span<const RowStage> stages, const Target& target) {
  const int64_t rows = space_in_order(*stages[0].nest).size();
  const ReductionLayout common = common_layout(stages, rows, target);
  KernelLaunch launch = {.code = {"rows"}, .grid = {ceil_div(rows, common.block_results), 1, 1}};
  std::vector<std::pair<SharedNest, int64_t>> nests;  // each with its number of parameters
  for (int first_array = 0; const RowStage& stage : stages) {
    const auto nest = std::make_shared<Nest>(*stage.nest);
    const std::vector<ArrayReference> arrays = take_arrays(*nest);
    for (const auto& [array, first_byte] : arrays) launch.arrays.push_back({first_array + array, first_byte});
    first_array += static_cast<int>(stage.arrays.size());
    append_signature(*nest, launch.code.signature);
    nests.emplace_back(nest, std::ssize(arrays));
  }
  for (int64_t choice : {common.width, common.workers, common.block_results})
    append_number(launch.code.signature, choice);
  launch.code.arrays = static_cast<int>(launch.arrays.size());
  launch.code.threads = static_cast<int>(common.threads());
  launch.code.emit = [nests, rows, common](GpuEmitter& e) {
    const std::vector<Value*> all = e.arrays();
    for (auto first = all.begin(); const auto& [nest, count] : nests) {
      if (first != all.begin()) e.barrier();
      e.replace_arrays({first, first + count});
      emit_stage(e, *nest, rows, common);
      first += count;
    }
  };
  return {.launches = {std::move(launch)}};
}

}  // namespace stretto::cuda
