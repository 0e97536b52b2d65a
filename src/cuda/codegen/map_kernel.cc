// Element-wise nests, and those that must keep their order, as scatters do.
#include "cuda/codegen/gpu_emitter.h"
#include "cuda/codegen/nest_kernels.h"
#include "kernel/emit/value_emitter.h"

namespace stretto::cuda {
namespace {

constexpr int kBlockThreads = 256;
// Memory is at its quickest with several loads in flight for each thread. Costly or small nests gain nothing by it.
constexpr int kPointsInFlight = 4;
constexpr int64_t kCheapIteration = 64;
constexpr int64_t kLeastPointsInFlight = 1 << 16;

std::vector<int> variables_outside(const Nest& nest, const ThreadSpace& space) {
  std::vector<int> variables;
  for (int variable = 0; variable < nest.variables.size(); ++variable) {
    const auto has_it = [&](const std::vector<int>& digit) { return std::ranges::count(digit, variable) > 0; };
    if (nest.variables[variable].extent > 1 && std::ranges::none_of(space.digits, has_it))
      variables.push_back(variable);
  }
  return variables;
}

void emit_loops(GpuEmitter& e, const Nest& nest, ValueEmitter& values, std::span<const int> variables) {
  if (variables.empty()) return values.emit_stores(nest.stores);
  e.loop(e.int64(0), e.int64(nest.variables[variables[0]].extent), 1, [&](Value* index) {
    const ValueEmitter::Scope scope(values);
    values.bind(variables[0], {index});
    emit_loops(e, nest, values, variables.subspan(1));
  });
}

void emit_map(GpuEmitter& e, const Nest& nest, const ThreadSpace& space, int threads, int points) {
  ValueEmitter values(e, nest, e.arrays());
  const int64_t block_points = int64_t{threads} * points;
  Value* start = e.CreateMul(e.block(), e.int64(block_points));
  Value* first = e.CreateAdd(start, e.thread());
  const auto at_point = [&](Value* point) {
    const ValueEmitter::Scope scope(values);
    space.bind_all(point, e, values);
    emit_loops(e, nest, values, variables_outside(nest, space));
  };
  if (points == 1) return e.when(e.is_below(first, space.size()), [&] { at_point(first); });

  const auto whole_block = [&] {
    std::vector<ValueEmitter::Write> writes;
    for (int i = 0; i < points; ++i) {
      const ValueEmitter::Scope scope(values);
      space.bind_all(e.CreateAdd(first, e.int64(int64_t{i} * threads)), e, values);
      for (const Store& store : nest.stores) writes.push_back(values.prepare(store));
    }
    values.emit_writes(std::move(writes));
  };
  if (space.size() % block_points == 0) return whole_block();
  e.branch(e.is_below(start, space.size() / block_points * block_points), whole_block,
           [&] { e.loop(first, e.int64(space.size()), threads, at_point, true); });
}

}  // namespace

KernelLaunch map_kernel(const SharedNest& nest, const ThreadSpace& space) {
  const bool is_bound_by_memory = space.size() >= kLeastPointsInFlight && iteration_cost(*nest) <= kCheapIteration;
  const int points = is_bound_by_memory && space.size() == nest->iterations() ? kPointsInFlight : 1;
  const auto threads = static_cast<int>(std::min<int64_t>(kBlockThreads, round_up(space.size(), kWarpThreads)));
  return {.code = {.threads = threads, .emit = [=](GpuEmitter& e) { emit_map(e, *nest, space, threads, points); }},
          .grid = {ceil_div(space.size(), int64_t{threads} * points), 1, 1}};
}

}  // namespace stretto::cuda
