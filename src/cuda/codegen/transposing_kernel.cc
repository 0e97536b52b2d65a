// A block reads a square tile along one digit into shared memory, and computes and writes it along another.
#include "cuda/codegen/gpu_emitter.h"
#include "cuda/codegen/launch_list.h"
#include "cuda/codegen/nest_kernels.h"
#include "kernel/emit/value_emitter.h"

namespace stretto::cuda {
namespace {

constexpr int64_t kNarrowTile = kWarpThreads, kWideTile = 2 * kNarrowTile, kBlockThreads = 256;
constexpr int64_t kLeastExtent = 8;
constexpr size_t kMostStagedLoads = 5;  // of 8 bytes in narrow tiles, within static shared memory
constexpr int64_t kMostWideTileBytes = 8;
constexpr int64_t kMostUnrolledCost = 1024;

struct Transposition {
  ThreadSpace space;
  size_t read_digit = 0;
  std::vector<int32_t> loads;
  int64_t tile = kNarrowTile;

  size_t write_digit() const { return space.digits.size() - 1; }
  // One more than its width, so that a column lies in all the banks.
  int64_t stride() const { return tile + 1; }
  Dims tile_counts() const {
    Dims counts = space.extents;
    for (size_t digit : {read_digit, write_digit()}) counts[digit] = ceil_div(counts[digit], tile);
    return counts;
  }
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

class TranspositionEmitter {
 public:
  TranspositionEmitter(GpuEmitter& emitter, const Nest& nest, const Transposition& plan)
      : e_(emitter), nest_(nest), plan_(plan), values_(emitter, nest, emitter.arrays()) {}

  void run() {
    place_ = e_.unflatten(e_.block(), plan_.tile_counts());
    for (size_t digit = 0; digit < place_.size(); ++digit) plan_.space.bind(digit, place_[digit], e_, values_);
    std::vector<Value*> staged;
    for (int32_t load : plan_.loads) staged.push_back(e_.shared_array(type_of(load), plan_.tile * plan_.stride()));

    over_tile(true, true, [&](Value* cell, Writes& writes) {
      for (size_t i = 0; i < staged.size(); ++i)
        writes.emplace_back(values_.value(plan_.loads[i]), e_.CreateGEP(type_of(plan_.loads[i]), staged[i], cell));
    });
    e_.barrier();
    const bool is_cheap = iteration_cost(nest_) * plan_.tile * plan_.tile / kBlockThreads <= kMostUnrolledCost;
    over_tile(false, is_cheap, [&](Value* cell, Writes& writes) {
      for (size_t i = 0; i < staged.size(); ++i)
        values_.assign(plan_.loads[i], e_.load_element(type_of(plan_.loads[i]), staged[i], cell));
      for (const Store& store : nest_.stores) {
        const ValueEmitter::Write write = values_.prepare(store);
        writes.emplace_back(write.value, write.address.first);
      }
    });
  }

 private:
  using Writes = std::vector<std::pair<Value*, Value*>>;  // values and addresses

  llvm::Type* type_of(int32_t node) { return e_.type_of(nest_.node(node).type); }
  Value* start_of(size_t digit) { return e_.CreateMul(place_[digit], e_.int64(plan_.tile)); }

  // In a whole tile, all of a thread's loads are in flight together.
  void over_tile(bool reads, bool unrolls, const std::function<void(Value* cell, Writes&)>& body) {
    const std::vector<Value*> thread = e_.unflatten(e_.thread(), {kBlockThreads / plan_.tile, plan_.tile});
    const size_t lane_digit = reads ? plan_.read_digit : plan_.write_digit();
    const size_t row_digit = reads ? plan_.write_digit() : plan_.read_digit;
    const Dims& extents = plan_.space.extents;
    const int64_t step = kBlockThreads / plan_.tile;
    const auto rows_from = [&](Value* first, int64_t count) {
      Writes writes;
      for (int64_t i = 0; i < count; ++i) {
        const ValueEmitter::Scope scope(values_);
        Value *row = e_.CreateAdd(first, e_.int64(i * step)), *lane = thread[1];
        plan_.space.bind(lane_digit, e_.CreateAdd(start_of(lane_digit), lane), e_, values_);
        plan_.space.bind(row_digit, e_.CreateAdd(start_of(row_digit), row), e_, values_);
        body(e_.times_plus(reads ? row : lane, plan_.stride(), reads ? lane : row), writes);
      }
      for (const auto& [value, address] : writes) e_.CreateStore(value, address);
    };
    Value* rows = e_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, e_.int64(plan_.tile),
                                           e_.CreateSub(e_.int64(extents[row_digit]), start_of(row_digit)));
    const auto in_turn = [&] { e_.loop(thread[0], rows, step, [&](Value* row) { rows_from(row, 1); }, true); };
    const auto at_once = [&] { rows_from(thread[0], plan_.tile / step); };
    e_.when(e_.is_below(e_.CreateAdd(start_of(lane_digit), thread[1]), extents[lane_digit]), [&] {
      if (!unrolls || extents[row_digit] < plan_.tile) return in_turn();
      if (extents[row_digit] % plan_.tile == 0) return at_once();
      e_.branch(e_.CreateICmpEQ(rows, e_.int64(plan_.tile)), at_once, in_turn);
    });
  }

  GpuEmitter& e_;
  const Nest& nest_;
  const Transposition& plan_;
  ValueEmitter values_;
  std::vector<Value*> place_;  // of the tile
};

// 0 is for no tiles. Wide ones make whole lines of the cache out of narrow elements.
int64_t choose_tile(const NestPlanning& planning, const Transposition& plan) {
  int64_t bytes = 0;
  for (int32_t load : plan.loads) bytes += byte_width(planning.nest->node(load).type);
  const bool may_be_wide = bytes <= kMostWideTileBytes &&
                           std::min(plan.space.extents[plan.read_digit], plan.space.extents.back()) >= kWideTile;
  const bool fills_the_gpu = plan.space.size() >= 4 * kWideTile * kWideTile * planning.target.multiprocessors;
  const auto options = [&] {
    std::vector<Option<int64_t>> tiles = {{kNarrowTile, 1.1}, {0, 1.3}};
    if (may_be_wide) tiles.push_back({kWideTile, 1.1});
    return tiles;
  };
  return planning.knobs.choose("tile", may_be_wide && fills_the_gpu && bytes < 4 ? kWideTile : kNarrowTile, options,
                               [](int64_t tile) { return tile == 0 ? "none" : std::to_string(tile); });
}

// It has no loads if there is nothing to transpose.
Transposition find_transposition(const Nest& nest, const ThreadSpace& space) {
  Transposition plan;
  for (size_t digit = 0; digit + 1 < space.digits.size() && space.extents.back() >= kLeastExtent; ++digit) {
    std::vector<int32_t> loads = loads_along(nest, space, digit);
    if (space.extents[digit] >= kLeastExtent && loads.size() > plan.loads.size())
      plan = {space, digit, std::move(loads)};
  }
  return plan;
}

}  // namespace

bool may_transpose(const Nest& nest) { return !find_transposition(nest, parallel_space(nest)).loads.empty(); }

bool add_transposition(const NestPlanning& planning, const ThreadSpace& space) {
  Transposition plan = find_transposition(*planning.nest, space);
  if (plan.loads.empty()) return false;
  plan.tile = choose_tile(planning, plan);
  if (plan.tile == 0) return false;
  planning.launches.note("transposition", {plan.tile});
  planning.launches.add(product(plan.tile_counts()), kBlockThreads,
                        [plan, nest = planning.nest](GpuEmitter& e) { TranspositionEmitter(e, *nest, plan).run(); });
  return true;
}

}  // namespace stretto::cuda
