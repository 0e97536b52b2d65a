// Reductions in the promised order. A result's tree is cut into subtrees, one for each of its workers, which add up
// their sums in shared memory. Along rows a worker is 16 threads, the lanes of a leaf, which fold by shuffles. Down
// columns it is one thread, and its neighbours have the neighbouring results.
#include <bit>

#include "cuda/codegen/gpu_emitter.h"
#include "cuda/codegen/nest_kernels.h"
#include "kernel/emit/value_emitter.h"
#include "numerics/sum_order.h"

namespace stretto::cuda {
namespace {

using Order = Reduction::Order;
using State = std::vector<Value*>;  // a value for each accumulator

constexpr int64_t kUsualBlockThreads = 256, kMostBlockThreads = 512;
// Enough to fill the largest GPUs.
constexpr int64_t kWantedThreads = 1 << 18;
constexpr int64_t kLeastTermsOfThread = 8;
constexpr int64_t kStaticSharedBytes = 48 << 10;

struct Layout {
  ThreadSpace results, terms;
  int64_t lanes = 1;  // the threads of a worker
  int64_t workers = 1;
  int64_t block_results = 1;

  int64_t threads() const { return lanes * workers * block_results; }
};

Layout lay_out_threads(const Nest& nest, const ThreadSpace& results) {
  const Reduction& reduction = *nest.reduction;
  Layout layout{results, ordered_space(nest, nest.variables_that(Variable::Role::kReduced))};
  const int64_t terms = reduction.bounds[1] - reduction.bounds[0];
  const auto adjacency = [&](const ThreadSpace& space) {
    return space.digits.empty() ? -1 : adjacent_bytes(nest, space.digits.back().back());
  };
  const bool may_split = reduction.order != Order::kLeftToRight;
  const bool is_along_rows = adjacency(layout.terms) > adjacency(results) || results.size() < kWarpThreads;
  if (may_split && terms >= kLeafLanes && is_along_rows) layout.lanes = kLeafLanes;

  const int64_t least_results = kWarpThreads / layout.lanes;
  const auto most_threads =
      std::min<int64_t>(kMostBlockThreads, kStaticSharedBytes / 8 / reduction.accumulators.size());
  const auto can_double = [&] {
    if (reduction.order == Order::kTree) return layout.workers < int64_t{1} << reduction.depth;
    return may_split && 2 * layout.workers * layout.lanes * kLeastTermsOfThread <= terms;
  };
  while (can_double() && 2 * layout.threads() * least_results <= most_threads &&
         layout.threads() * results.size() < kWantedThreads) {
    layout.workers *= 2;
  }
  const int64_t filling = std::min(std::min(kUsualBlockThreads, most_threads) / layout.threads(), results.size());
  layout.block_results = std::max<int64_t>(least_results, std::bit_floor<uint64_t>(filling));
  return layout;
}

class ReductionEmitter {
 public:
  ReductionEmitter(GpuEmitter& emitter, const Nest& nest, const Layout& layout)
      : e_(emitter),
        nest_(nest),
        reduction_(*nest.reduction),
        layout_(layout),
        values_(emitter, nest, emitter.arrays()) {}

  void run() {
    const std::vector<Value*> place =
        e_.unflatten(e_.thread(), {layout_.workers, layout_.block_results, layout_.lanes});
    Value* worker = place[0];
    lane_ = place[2];
    // Threads past the last result go through the motions, since shuffles and barriers need them.
    Value* result = e_.CreateAdd(e_.CreateMul(e_.block(), e_.int64(layout_.block_results)), place[1]);
    Value* is_real = e_.is_below(result, layout_.results.size());
    layout_.results.bind_all(e_.CreateSelect(is_real, result, zero_), e_, values_);
    values_.emit_determined();

    Range range = whole_range();
    range.count = e_.CreateSelect(is_real, range.count, zero_);
    const int shared_levels = std::countr_zero<uint64_t>(layout_.workers);
    for (int level = shared_levels; level-- > 0;) range = half_of(range, e_.CreateAnd(e_.CreateLShr(worker, level), 1));
    const State sum = subtree(range, std::max(reduction_.depth - shared_levels, 0));

    Value* leads = e_.CreateIsNull(lane_);
    const State totals = add_workers(sum, worker, place[1], leads);
    e_.when(e_.CreateAnd(e_.CreateAnd(leads, is_real), e_.CreateIsNull(worker)), [&] {
      for (size_t i = 0; i < totals.size(); ++i) values_.assign(reduction_.accumulators[i].total, totals[i]);
      values_.emit_stores(reduction_.final_stores);
    });
  }

 private:
  struct Range {
    Value *first, *count;
  };

  // A state that changes. LLVM keeps it in registers.
  class Cell {
   public:
    Cell(Emitter& emitter, const State& initial) : e_(emitter) {
      for (const Value* value : initial)
        slots_.push_back(llvm::cast<llvm::AllocaInst>(e_.stack_slot(value->getType())));
      store(initial);
    }
    State load() const {
      State state;
      for (llvm::AllocaInst* slot : slots_) state.push_back(e_.CreateLoad(slot->getAllocatedType(), slot));
      return state;
    }
    void store(const State& state) const {
      for (size_t i = 0; i < slots_.size(); ++i) e_.CreateStore(state[i], slots_[i]);
    }

   private:
    Emitter& e_;
    std::vector<llvm::AllocaInst*> slots_;
  };

  State state_of(int32_t Accumulator::* field) {
    State state;
    for (const Accumulator& accumulator : reduction_.accumulators) state.push_back(values_.value(accumulator.*field));
    return state;
  }

  State combine(const State& lhs, const State& rhs) {
    const ValueEmitter::Scope scope(values_);
    for (size_t i = 0; i < lhs.size(); ++i) {
      values_.assign(reduction_.accumulators[i].lhs, lhs[i]);
      values_.assign(reduction_.accumulators[i].rhs, rhs[i]);
    }
    return state_of(&Accumulator::combined);
  }

  Range whole_range() {
    const Dims& bounds = reduction_.bounds;
    if (reduction_.subtree_variable < 0) return {e_.int64(bounds[0]), e_.int64(bounds[1] - bounds[0])};
    const std::span table(reinterpret_cast<const uint64_t*>(bounds.data()), bounds.size());
    Value* number = values_.binding(reduction_.subtree_variable).scalar;
    Value* first = e_.table_entry(table, 64, number);
    return {first, e_.CreateSub(e_.table_entry(table, 64, e_.CreateAdd(number, e_.int64(1))), first)};
  }

  // `side` is 0 or 1. Where a branch of the tree ends a level early, its right half is empty.
  Range half_of(const Range& range, Value* side) {
    Value* left = e_.CreateLShr(e_.CreateAdd(range.count, e_.int64(1)), 1);
    if (reduction_.order == Order::kTree)
      left = e_.CreateSelect(e_.is_below(range.count, kLeafTerms + 1), range.count, left);
    Value* is_left = e_.CreateIsNull(side);
    return {e_.CreateSelect(is_left, range.first, e_.CreateAdd(range.first, left)),
            e_.CreateSelect(is_left, left, e_.CreateSub(range.count, left))};
  }

  // part(0) combined with part(1), as a loop, so that a tree's code grows with its depth alone.
  State both(const std::function<State(Value* side)>& part) {
    const Cell sum(e_, state_of(&Accumulator::start));
    e_.loop(zero_, e_.int64(2), 1, [&](Value* side) {
      State next = part(side);
      const State joined = combine(sum.load(), next);
      for (size_t i = 0; i < next.size(); ++i) next[i] = e_.CreateSelect(e_.CreateIsNull(side), next[i], joined[i]);
      sum.store(next);
    });
    return sum.load();
  }

  State subtree(const Range& range, int depth) {
    if (depth > 0) return both([&](Value* side) { return subtree(half_of(range, side), depth - 1); });
    if (layout_.lanes == 1)
      return reduction_.order == Order::kTree ? lanes_in_turn(range, zero_, 1) : chain(range, zero_, 1);
    State sum = chain(range, lane_, kLeafLanes);
    for (int distance = kLeafLanes / 2; distance > 0; distance /= 2) {
      State above;
      for (Value* value : sum) above.push_back(e_.shuffle_down(value, distance));
      sum = combine(sum, above);
    }
    return sum;
  }

  // The fold of the lanes that are `lane` plus a multiple of `distance`.
  State lanes_in_turn(const Range& range, Value* lane, int64_t distance) {
    if (distance == kLeafLanes) return chain(range, lane, kLeafLanes);
    return both([&](Value* side) {
      return lanes_in_turn(range, e_.CreateAdd(lane, e_.CreateMul(side, e_.int64(distance))), 2 * distance);
    });
  }

  // Also emits the stores of those iterations.
  State chain(const Range& range, Value* offset, int64_t step) {
    const Cell sum(e_, state_of(&Accumulator::start));
    const auto add_term = [&](Value* position) {
      const ValueEmitter::Scope scope(values_);
      layout_.terms.bind_all(position, e_, values_);
      values_.emit_determined();
      values_.emit_stores(nest_.stores);
      const State term = state_of(&Accumulator::term);
      sum.store(combine(sum.load(), term));
    };
    e_.loop(e_.CreateAdd(range.first, offset), e_.CreateAdd(range.first, range.count), step, add_term, true);
    return sum.load();
  }

  // The total is right in worker 0.
  State add_workers(const State& own, Value* worker, Value* result, Value* leads) {
    if (layout_.workers == 1) return own;
    const Cell sum(e_, own);
    std::vector<Value*> sums;
    for (const Value* value : own)
      sums.push_back(e_.shared_array(value->getType(), layout_.workers * layout_.block_results));
    Value* cell = e_.CreateAdd(e_.CreateMul(worker, e_.int64(layout_.block_results)), result);
    for (int64_t distance = 1; distance < layout_.workers; distance *= 2) {
      const auto is_at = [&](int64_t place) {
        return e_.CreateAnd(leads, e_.CreateICmpEQ(e_.CreateAnd(worker, 2 * distance - 1), e_.int64(place)));
      };
      e_.when(is_at(distance), [&] {
        const State state = sum.load();
        for (size_t i = 0; i < sums.size(); ++i) e_.store_element(state[i], sums[i], cell);
      });
      e_.barrier();
      e_.when(is_at(0), [&] {
        Value* other = e_.CreateAdd(cell, e_.int64(distance * layout_.block_results));
        State right;
        for (size_t i = 0; i < sums.size(); ++i) right.push_back(e_.load_element(own[i]->getType(), sums[i], other));
        sum.store(combine(sum.load(), right));
      });
    }
    return sum.load();
  }

  GpuEmitter& e_;
  const Nest& nest_;
  const Reduction& reduction_;
  const Layout& layout_;
  ValueEmitter values_;
  Value* const zero_ = e_.int64(0);
  Value* lane_ = nullptr;
};

}  // namespace

KernelLaunch reduction_kernel(const SharedNest& nest, const ThreadSpace& results) {
  const Layout layout = lay_out_threads(*nest, results);
  return {.code = {.threads = static_cast<int>(layout.threads()),
                   .emit = [=](GpuEmitter& e) { ReductionEmitter(e, *nest, layout).run(); }},
          .grid = {ceil_div(results.size(), layout.block_results), 1, 1}};
}

}  // namespace stretto::cuda
