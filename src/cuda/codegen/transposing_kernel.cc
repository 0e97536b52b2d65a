// A block reads a square tile along one digit into shared memory, and computes and writes it along another.
#include "cuda/codegen/gpu_emitter.h"
#include "cuda/codegen/nest_kernels.h"
#include "kernel/emit/value_emitter.h"

namespace stretto::cuda {
namespace {

constexpr int64_t kTile = kWarpThreads;
// One more than its width, so that a column lies in all the banks.
constexpr int64_t kTileStride = kTile + 1;
constexpr int kBlockThreads = 256;
constexpr int64_t kLeastExtent = 8;
constexpr size_t kMostStagedLoads = 5;  // of 8 bytes, within static shared memory

struct Transposition {
  size_t read_digit = 0;
  std::vector<int32_t> loads;
};

// The loads that are adjacent along `digit` and strided along the last, and that need no other node.
std::vector<int32_t> loads_along(const Nest& nest, const ThreadSpace& space, size_t digit) {
  std::vector<int32_t> loads;
  for (int32_t id : nest.live_nodes()) {
    const Leaf* leaf = nest.leaf_of(id);
    if (leaf == nullptr || leaf->kind != Leaf::Kind::kLoad || leaf->guard >= 0) continue;
    const bool is_plain =
        std::ranges::all_of(leaf->index.terms, [](const auto& term) { return term.atom.is_variable(); });
    const bool is_strided = std::abs(leaf->index.scale_of(space.digits.back().back())) >= kLeastExtent;
    if (is_plain && is_strided && runs_along(leaf->index, space.digits[digit].back())) loads.push_back(id);
  }
  loads.resize(std::min(loads.size(), kMostStagedLoads));
  return loads;
}

Dims tile_counts(const ThreadSpace& space, size_t read_digit) {
  Dims counts = space.extents;
  for (size_t digit : {read_digit, counts.size() - 1}) counts[digit] = ceil_div(counts[digit], kTile);
  return counts;
}

void emit_transposing(GpuEmitter& e, const Nest& nest, const ThreadSpace& space, const Transposition& plan) {
  ValueEmitter values(e, nest, e.arrays());
  const size_t write_digit = space.digits.size() - 1;
  const std::vector<Value*> tile = e.unflatten(e.block(), tile_counts(space, plan.read_digit));
  for (size_t digit = 0; digit < tile.size(); ++digit) space.bind(digit, tile[digit], e, values);
  std::vector<Value*> staged;
  for (int32_t load : plan.loads)
    staged.push_back(e.shared_array(e.type_of(nest.node(load).type), kTile * kTileStride));

  const auto over_tile = [&](bool reads, const std::function<void(Value * cell)>& body) {
    Value* lane = e.CreateAnd(e.thread(), kTile - 1);
    e.loop(e.CreateUDiv(e.thread(), e.int64(kTile)), e.int64(kTile), kBlockThreads / kTile, [&](Value* row) {
      const ValueEmitter::Scope scope(values);
      const auto place = [&](size_t digit, Value* offset) {
        Value* index = e.CreateAdd(e.CreateMul(tile[digit], e.int64(kTile)), offset);
        space.bind(digit, index, e, values);
        return e.is_below(index, space.extents[digit]);
      };
      Value *along = reads ? lane : row, *across = reads ? row : lane;
      Value* is_inside = place(plan.read_digit, along);
      is_inside = e.CreateAnd(is_inside, place(write_digit, across));
      e.when(is_inside, [&] { body(e.CreateAdd(e.CreateMul(across, e.int64(kTileStride)), along)); });
    });
  };
  over_tile(true, [&](Value* cell) {
    for (size_t i = 0; i < staged.size(); ++i) e.store_element(values.value(plan.loads[i]), staged[i], cell);
  });
  e.barrier();
  over_tile(false, [&](Value* cell) {
    for (size_t i = 0; i < staged.size(); ++i) {
      values.assign(plan.loads[i], e.load_element(e.type_of(nest.node(plan.loads[i]).type), staged[i], cell));
    }
    values.emit_stores(nest.stores);
  });
}

}  // namespace

std::optional<KernelLaunch> transposing_kernel(const SharedNest& nest, const ThreadSpace& space) {
  if (space.digits.size() < 2 || space.extents.back() < kLeastExtent) return std::nullopt;
  Transposition plan;
  for (size_t digit = 0; digit + 1 < space.digits.size(); ++digit) {
    std::vector<int32_t> loads = loads_along(*nest, space, digit);
    if (space.extents[digit] >= kLeastExtent && loads.size() > plan.loads.size()) plan = {digit, std::move(loads)};
  }
  if (plan.loads.empty()) return std::nullopt;
  return KernelLaunch{
      .code = {.threads = kBlockThreads, .emit = [=](GpuEmitter& e) { emit_transposing(e, *nest, space, plan); }},
      .grid = {product(tile_counts(space, plan.read_digit)), 1, 1}};
}

}  // namespace stretto::cuda
