// Element-wise nests, and short ones that must keep their order. A thread takes runs of neighbouring points.
#include "cuda/codegen/launch_list.h"
#include "cuda/codegen/nest_kernels.h"
#include "cuda/codegen/run_emitter.h"
#include "cuda/codegen/size_knob.h"

namespace stretto::cuda {
namespace {

constexpr int64_t kWidestRun = 8, kMostRuns = 4;
// Memory is at its quickest with this many points in flight for each thread. Costly nests gain nothing by it.
constexpr int64_t kPointsInFlight = 4, kCheapIteration = 64;
constexpr int64_t kMostRunCost = 1024;
// With fewer for each multiprocessor, latency counts for more than bandwidth.
constexpr int64_t kWantedThreads = 256;

struct MapLayout {
  ThreadSpace space;
  std::vector<int> loops;
  int64_t width = 1, runs = 1, threads = kWarpThreads;

  int64_t whole_runs() const { return space.size() / width; }
  int64_t blocks() const { return ceil_div(whole_runs(), threads * runs); }
};

std::vector<int> variables_outside(const Nest& nest, const ThreadSpace& space) {
  std::vector<int> variables;
  for (int variable = 0; variable < nest.variables.size(); ++variable) {
    const auto has_it = [&](const std::vector<int>& digit) { return contains(digit, variable); };
    if (nest.variables[variable].extent > 1 && std::ranges::none_of(space.digits, has_it))
      variables.push_back(variable);
  }
  return variables;
}

MapLayout lay_out_map(const Nest& nest, const ThreadSpace& space, const Target& target, const Knobs& knobs) {
  MapLayout layout{space, variables_outside(nest, space)};
  const int64_t cost = std::max<int64_t>(iteration_cost(nest), 1);
  const int64_t spare = space.size() / (kWantedThreads * target.multiprocessors);
  const auto floor_of = [](int64_t size) -> int64_t { return std::bit_floor<uint64_t>(std::max<int64_t>(size, 1)); };

  const int64_t widest = most_run_width(space, std::min(kWidestRun, floor_of(2 * kMostRunCost / cost)));
  const int64_t width = floor_of(std::min({widest, usual_run_width(nest, space), spare, kMostRunCost / cost}));
  layout.width = choose_size(knobs, "width", width, 1, widest);
  if (layout.loops.empty() && cost <= kCheapIteration && space.size() > kWarpThreads) {
    const int64_t runs = floor_of(std::min(kPointsInFlight, spare) / layout.width);
    layout.runs = choose_size(knobs, "runs", runs, 1, kMostRuns);
  }
  const int64_t most_threads = std::clamp<int64_t>(std::bit_ceil<uint64_t>(space.size()), kWarpThreads, 512);
  layout.threads =
      choose_size(knobs, "threads", std::min<int64_t>(spare > 0 ? 256 : 128, most_threads), 64, most_threads);
  return layout;
}

void emit_map(GpuEmitter& e, const Nest& nest, const MapLayout& layout, Value* block) {
  ValueEmitter values(e, nest, e.arrays());
  RunEmitter runs(e, nest, values);
  const std::function<void(std::span<const int>, const std::function<void()>&)> in_loops = [&](auto variables,
                                                                                               const auto& body) {
    if (variables.empty()) {
      body();
      return runs.emit_stores();
    }
    e.loop(e.int64(0), e.int64(nest.variables[variables[0]].extent), 1, [&](Value* index) {
      const ValueEmitter::Scope scope(values);
      values.bind(variables[0], {index});
      in_loops(variables.subspan(1), body);
    });
  };

  const int64_t block_runs = layout.threads * layout.runs, whole_runs = layout.whole_runs();
  Value* first = e.times_plus(block, block_runs, e.thread());
  const auto is_real = [&](Value* run) {
    return whole_runs % block_runs == 0 ? e.getTrue() : e.is_below(run, whole_runs);
  };
  e.when(is_real(first), [&] {
    in_loops(layout.loops, [&] {
      for (int64_t i = 0; i < layout.runs; ++i) {
        Value* run = e.CreateAdd(first, e.int64(i * layout.threads));
        Value* real = i == 0 ? e.getTrue() : is_real(run);
        runs.run(layout.space, e.CreateMul(e.CreateSelect(real, run, first), e.int64(layout.width)), layout.width,
                 real);
      }
    });
  });
  const int64_t left_over = layout.space.size() % layout.width;
  if (left_over == 0) return;
  Value* in_last_block = e.CreateSub(first, e.int64((layout.blocks() - 1) * block_runs));
  e.when(e.is_below(in_last_block, left_over), [&] {
    Value* point = e.CreateAdd(in_last_block, e.int64(whole_runs * layout.width));
    in_loops(layout.loops, [&] { runs.run(layout.space, point, 1, e.getTrue()); });
  });
}

}  // namespace

void add_map(const NestPlanning& planning, const ThreadSpace& space) {
  const MapLayout layout = lay_out_map(*planning.nest, space, planning.target, planning.knobs);
  planning.launches.note("map", {layout.width, layout.runs});
  planning.launches.add(layout.blocks(), layout.threads,
                        [layout, nest = planning.nest](GpuEmitter& e) { emit_map(e, *nest, layout, e.block()); });
}

void add_maps(const std::vector<SharedNest>& nests, const Target& target, const Knobs& knobs, LaunchList& launches) {
  std::vector<MapLayout> layouts;
  for (const SharedNest& nest : nests) layouts.push_back(lay_out_map(*nest, parallel_space(*nest), target, knobs));
  const int64_t threads = std::ranges::max(layouts, {}, &MapLayout::threads).threads;
  Dims starts = {0};
  for (MapLayout& layout : layouts) {
    layout.threads = threads;
    starts.push_back(starts.back() + layout.blocks());
    launches.note("map", {layout.width, layout.runs});
  }
  launches.add(starts.back(), threads, [=](GpuEmitter& e) {
    const std::vector<Value*> arrays = e.arrays();
    auto next = arrays.begin();
    for (size_t i = 0; i < nests.size(); ++i) {
      const auto own =
          std::exchange(next, next + std::ranges::max(accesses_of(*nests[i]), {}, &Access::array).array + 1);
      e.replace_arrays({own, next});
      Value* block = e.CreateSub(e.block(), e.int64(starts[i]));
      e.when(e.is_below(block, layouts[i].blocks()), [&] { emit_map(e, *nests[i], layouts[i], block); });
    }
  });
}

}  // namespace stretto::cuda
