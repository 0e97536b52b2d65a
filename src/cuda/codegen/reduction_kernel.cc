// Reductions in the promised order, shared among threads as reduction_layout.h says. Sums meet by shuffles within a
// warp, and in shared memory beyond it.
#include <bit>

#include "cuda/codegen/launch_list.h"
#include "cuda/codegen/nest_kernels.h"
#include "cuda/codegen/reduction_layout.h"
#include "cuda/codegen/run_emitter.h"
#include "kernel/emit/reduction_state.h"
#include "kernel/lower.h"
#include "numerics/sum_order.h"

namespace stretto::cuda {
namespace {

class ReductionEmitter {
 public:
  ReductionEmitter(GpuEmitter& emitter, const Nest& nest, const ReductionLayout& layout)
      : e_(emitter),
        reduction_(*nest.reduction),
        layout_(layout),
        lengths_(leaf_lengths(reduction_.bounds, layout.depth)),
        values_(emitter, nest, emitter.arrays()),
        runs_(emitter, nest, values_) {}

  void run() {
    const bool rows = layout_.is_along_rows();
    const std::vector<Value*> place =
        e_.unflatten(e_.thread(), rows ? Dims{layout_.block_results, layout_.workers, layout_.lane_threads}
                                       : Dims{layout_.workers, layout_.block_results, 1});
    Value *own_result = place[rows ? 0 : 1], *worker = place[rows ? 1 : 0];
    // Threads past the last result go through the motions on the block's first, since shuffles and barriers need them.
    Value* first_result = e_.CreateMul(e_.block(), e_.int64(layout_.block_results));
    Value* result = e_.CreateAdd(first_result, own_result);
    const int64_t results = layout_.results.size();
    Value* is_real = results % layout_.block_results == 0 ? e_.getTrue() : e_.is_below(result, results);
    layout_.results.bind_all(e_.CreateSelect(is_real, result, first_result), e_, values_);
    values_.emit_determined();

    Branch branch = whole_tree();
    branch.count = e_.CreateSelect(is_real, branch.count, zero_);
    branch.lane = layout_.lane_threads == 1 ? zero_ : e_.CreateMul(place[2], e_.int64(layout_.width));
    for (int bit = std::countr_zero<uint64_t>(layout_.workers); bit-- > 0;)
      branch = half_of(branch, e_.CreateAnd(e_.CreateLShr(worker, bit), 1));
    State sum = subtree(branch);

    int64_t joined = 1;
    for (; rows && joined < layout_.workers && joined * layout_.lane_threads < kWarpThreads; joined *= 2)
      sum = with_lane_above(sum, joined * layout_.lane_threads);
    Value* leads = e_.CreateIsNull(e_.CreateOr(place[2], e_.CreateAnd(worker, joined - 1)));
    const int64_t parts = layout_.workers / joined;
    const State shared = share(sum, parts, e_.CreateUDiv(worker, e_.int64(joined)), own_result, leads);
    e_.when(e_.CreateAnd(is_real, e_.CreateIsNull(e_.CreateOr(place[2], worker))), [&] {
      const State totals = parts == 1 ? sum : add_parts(shared, sum, own_result, 0, parts);
      for (size_t i = 0; i < totals.size(); ++i) values_.assign(reduction_.accumulators[i].total, totals[i]);
      values_.emit_stores(reduction_.final_stores);
    });
  }

 private:
  // A range of terms, and the first of its lanes that a thread has.
  struct Branch {
    Value *first, *count, *lane = nullptr;
    int level = 0;
  };

  State start() { return state_of(values_, reduction_, &Accumulator::start); }
  State combine(const State& lhs, const State& rhs) { return stretto::combine(values_, reduction_, lhs, rhs); }

  State with_lane_above(const State& own, int64_t distance) {
    State above;
    for (Value* value : own) above.push_back(e_.shuffle_down(value, static_cast<int>(distance)));
    return combine(own, above);
  }

  Branch whole_tree() {
    const Dims& bounds = reduction_.bounds;
    if (reduction_.subtree_variable < 0) return {e_.int64(bounds[0]), e_.int64(bounds[1] - bounds[0])};
    Value* number = values_.binding(reduction_.subtree_variable).scalar;
    if (leaf_lengths(bounds, 0).size() == 1) return {e_.CreateMul(number, e_.int64(bounds[1])), e_.int64(bounds[1])};
    const std::span table(reinterpret_cast<const uint64_t*>(bounds.data()), bounds.size());
    Value* first = e_.table_entry(table, 64, number);
    return {first, e_.CreateSub(e_.table_entry(table, 64, e_.CreateAdd(number, e_.int64(1))), first)};
  }

  // `side` is 0 or 1. Where a branch of the tree ends a level early, its right half is empty.
  Branch half_of(Branch branch, Value* side) {
    const int below_leaves = branch.level++ - layout_.depth;
    if (below_leaves >= 0) {
      branch.lane = e_.CreateAdd(branch.lane, e_.CreateShl(side, below_leaves));
      return branch;
    }
    Value* left = e_.CreateLShr(e_.CreateAdd(branch.count, e_.int64(1)), 1);
    if (lengths_.contains(0)) left = e_.CreateSelect(e_.is_below(branch.count, kLeafTerms + 1), branch.count, left);
    Value* is_left = e_.CreateIsNull(side);
    branch.first = e_.CreateAdd(branch.first, e_.CreateSelect(is_left, zero_, left));
    branch.count = lengths_.size() == 1 ? left : e_.CreateSelect(is_left, left, e_.CreateSub(branch.count, left));
    return branch;
  }

  // Its halves are a loop, so that its code grows with its depth alone.
  State subtree(const Branch& branch) {
    if (branch.level == layout_.depth + std::countr_zero<uint64_t>(layout_.lane_groups)) return fold(chains(branch));
    const Cells sum(e_, start());
    e_.loop(zero_, e_.int64(2), 1, [&](Value* side) {
      const State next = subtree(half_of(branch, side));
      const State joined = combine(sum.load(), next);
      sum.store(select_state(e_, e_.CreateIsNull(side), next, joined));
    });
    return sum.load();
  }

  State fold(std::vector<State> lanes) {
    for (int64_t distance = layout_.lane_threads / 2; distance > 0; distance /= 2) {
      for (State& lane : lanes) lane = with_lane_above(lane, distance);
    }
    for (size_t half = lanes.size() / 2; half > 0; half /= 2) {
      for (size_t i = 0; i < half; ++i) lanes[i] = combine(lanes[i], lanes[i + half]);
    }
    return lanes[0];
  }

  // The sums of the thread's lanes of a leaf. Also emits the stores of those iterations.
  std::vector<State> chains(const Branch& leaf) {
    const int64_t lanes = layout_.thread_lanes(), width = layout_.width;
    std::vector<Cells> cells;
    for (int64_t lane = 0; lane < lanes; ++lane) cells.emplace_back(e_, start());
    const auto load_all = [&] {
      std::vector<State> sums;
      for (const Cells& cell : cells) sums.push_back(cell.load());
      return sums;
    };
    const int64_t step = layout_.rounds * layout_.round_terms();
    Value* end = e_.CreateAdd(leaf.first, leaf.count);
    const auto add_rounds = [&](Value* position) {
      std::vector<State> sums = load_all();
      for (int64_t run = 0; run < layout_.rounds * ceil_div(lanes, width); ++run) {
        const int64_t offset = run * (lanes > width ? layout_.lane_groups : layout_.round_terms());
        Value* first = e_.CreateAdd(position, e_.int64(offset));
        Value* is_real = is_always_inside(offset, step) ? e_.getTrue() : e_.CreateICmpSLT(first, end);
        runs_.run(layout_.terms, e_.CreateSelect(is_real, first, position), width, is_real, [&](int64_t i) {
          State& sum = sums[(run * width + i) % lanes];
          sum = select_state(e_, is_real, combine(sum, state_of(values_, reduction_, &Accumulator::term)), sum);
        });
      }
      runs_.emit_stores();
      for (int64_t lane = 0; lane < lanes; ++lane) cells[lane].store(sums[lane]);
    };
    Value* first = e_.CreateAdd(leaf.first, leaf.lane);
    if (*lengths_.rbegin() <= step) {
      e_.when(e_.CreateICmpSLT(first, end), [&] { add_rounds(first); });
    } else {
      e_.loop(first, end, step, add_rounds, true);
    }
    return load_all();
  }

  // Whether the term `offset` after a thread's first of a step exists in every step of every leaf.
  bool is_always_inside(int64_t offset, int64_t step) const {
    const int64_t last_lane = (layout_.lane_threads - 1) * layout_.width + layout_.lane_groups - 1;
    return offset == 0 || std::ranges::all_of(lengths_, [&](int64_t length) {
             return length % step == 0 || last_lane + offset < length % step;
           });
  }

  // Puts each part's sum into shared memory, and returns the arrays.
  State share(const State& sum, int64_t parts, Value* part, Value* result, Value* leads) {
    if (parts == 1) return {};
    State arrays;
    for (const Value* value : sum) arrays.push_back(e_.shared_array(value->getType(), parts * layout_.block_results));
    e_.when(leads, [&] {
      for (size_t i = 0; i < sum.size(); ++i)
        e_.store_element(sum[i], arrays[i], e_.times_plus(part, layout_.block_results, result));
    });
    e_.barrier();
    return arrays;
  }

  State add_parts(const State& arrays, const State& model, Value* result, int64_t first, int64_t count) {
    if (count > 1) {
      const State left = add_parts(arrays, model, result, first, count / 2);
      return combine(left, add_parts(arrays, model, result, first + count / 2, count / 2));
    }
    Value* cell = e_.CreateAdd(result, e_.int64(first * layout_.block_results));
    State part;
    for (size_t i = 0; i < arrays.size(); ++i) part.push_back(e_.load_element(model[i]->getType(), arrays[i], cell));
    return part;
  }

  GpuEmitter& e_;
  const Reduction& reduction_;
  const ReductionLayout& layout_;
  const std::set<int64_t> lengths_;  // of the leaves
  ValueEmitter values_;
  RunEmitter runs_;
  Value* const zero_ = e_.int64(0);
};

}  // namespace

void emit_reduction(GpuEmitter& emitter, const Nest& nest, const ReductionLayout& layout) {
  ReductionEmitter(emitter, nest, layout).run();
}

void add_reduction(const NestPlanning& planning) {
  const ReductionLayout layout = lay_out_reduction(*planning.nest, planning.target, planning.knobs);
  planning.launches.note("reduction",
                         {layout.lane_threads, layout.lane_groups, layout.width, layout.rounds, layout.workers});
  planning.launches.add(ceil_div(layout.results.size(), layout.block_results), layout.threads(),
                        [layout, nest = planning.nest](GpuEmitter& e) { emit_reduction(e, *nest, layout); });
}

}  // namespace stretto::cuda
