// Vectors run either along the terms, and are then the 16 lanes of the sum's order, or across results, and then each of
// those lanes is a vector of its own.
#include "cpu/codegen/reduction_emitter.h"

#include <numeric>

#include "kernel/emit/reduction_state.h"
#include "kernel/lower.h"
#include "numerics/sum_order.h"

namespace stretto::cpu {
namespace {

using llvm::Value;

constexpr int64_t kLongLeafTerms = 128;

class ReductionEmitter {
 public:
  ReductionEmitter(Emitter& emitter, const Nest& nest, const LoopPlan& plan, ValueEmitter& values)
      : e_(emitter),
        nest_(nest),
        reduction_(*nest.reduction),
        values_(values),
        variables_(nest.variables_that(Variable::Role::kReduced)),
        along_terms_(contains(variables_, plan.vector_variable)),
        width_(plan.width),
        lengths_(leaf_lengths(reduction_.bounds, reduction_.depth)) {}

  void run() {
    const State totals = tree();
    const ValueEmitter::Scope scope(values_);
    for (size_t i = 0; i < totals.size(); ++i) values_.assign(reduction_.accumulators[i].total, totals[i]);
    values_.emit_stores(reduction_.final_stores);
  }

 private:
  const Dims& bounds() const { return reduction_.bounds; }

  State state_of(int32_t Accumulator::* field) { return stretto::state_of(values_, reduction_, field); }
  State combine(const State& lhs, const State& rhs) { return stretto::combine(values_, reduction_, lhs, rhs); }

  // Leaves are taken in order. Each joins the finished subtrees to its left, one for each low bit set in its number.
  State tree() {
    Value* first = subtree_bound(0);
    Value* end = subtree_bound(1);
    if (reduction_.depth == 0) return leaf(first, end);
    Value* count = e_.int64(int64_t{1} << reduction_.depth);
    const State start = state_of(&Accumulator::start);
    const Cells finished(e_, start, reduction_.depth + 1);
    const Cells running(e_, start, 1);
    const Cells cursor(e_, {first, zero_}, 1);  // the leaf's first term, and its number with the bits reversed
    cursor.store(zero_, {first, zero_});
    e_.loop(zero_, count, 1, [&](Value* number) {
      const State here = cursor.load(zero_);
      Value* leaf_end = e_.CreateAdd(here[0], leaf_length(e_.CreateSub(end, first), number, here[1]));
      running.store(zero_, leaf(here[0], leaf_end));
      Value* joins = e_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, e_.CreateNot(number), e_.getTrue());
      e_.loop(
          zero_, joins, 1,
          [&](Value* level) { running.store(zero_, combine(finished.load(level), running.load(zero_))); }, true);
      finished.store(joins, running.load(zero_));
      Value* flipped = e_.CreateSub(count, e_.CreateLShr(e_.CreateLShr(count, 1), joins));
      cursor.store(zero_, {leaf_end, e_.CreateXor(here[1], flipped)});
    });
    return finished.load(e_.int64(reduction_.depth));
  }

  // Where the present subtree starts, or with `ahead` of 1 ends.
  Value* subtree_bound(int64_t ahead) {
    if (reduction_.subtree_variable < 0) return e_.int64(bounds()[ahead]);
    Value* number = e_.CreateAdd(values_.binding(reduction_.subtree_variable).scalar, e_.int64(ahead));
    if (lengths_.size() == 1) return e_.CreateMul(number, e_.int64(bounds()[1]));
    return e_.table_entry({reinterpret_cast<const uint64_t*>(bounds().data()), bounds().size()}, 64, number);
  }

  // Halving gives the spare terms to the pairs of leaves whose reversed numbers are least. A table of the lengths
  // would grow with the array.
  Value* leaf_length(Value* terms, Value* number, Value* reversed) {
    if (lengths_.size() == 1) return e_.int64(*lengths_.begin());
    const int pair_depth = reduction_.depth - 1;
    Value* spare = e_.CreateAnd(e_.CreateNot(reversed), (int64_t{1} << pair_depth) - 1);
    Value* pair = e_.CreateLShr(e_.CreateAdd(terms, spare), pair_depth);
    Value* right = e_.CreateSelect(e_.CreateICmpSGT(pair, e_.int64(kLeafTerms)), e_.CreateLShr(pair, 1), zero_);
    return e_.CreateSelect(e_.CreateTrunc(number, e_.getInt1Ty()), right, e_.CreateSub(pair, right));
  }

  State leaf(Value* first, Value* end) {
    return along_terms_ ? leaf_along_terms(first, end) : leaf_across_results(first, end);
  }

  State leaf_across_results(Value* first, Value* end) {
    const int64_t lanes = reduction_.order == Reduction::Order::kTree ? kLeafLanes : 1;
    const State start = state_of(&Accumulator::start);
    const Cells cells(e_, start, lanes);
    // Straight code for the lanes takes long to compile, and only a short leaf repays that.
    const bool loops_over_lanes = lanes > 1 && *lengths_.rbegin() >= kLongLeafTerms;
    if (loops_over_lanes) {
      e_.loop(zero_, e_.int64(lanes), 1, [&](Value* lane) { cells.store(lane, start); });
    } else {
      for (int64_t lane = 0; lane < lanes; ++lane) cells.store(e_.int64(lane), start);
    }
    e_.loop(
        first, end, 1,
        [&](Value* position) {
          Value* lane = lanes == 1 ? zero_ : e_.CreateAnd(e_.CreateSub(position, first), lanes - 1);
          const State next = terms(coordinates(position, 0));
          cells.store(lane, combine(cells.load(lane), next));
        },
        lengths_.contains(0));
    if (!loops_over_lanes) return fold(cells, zero_, 1, lanes);
    constexpr int64_t kQuarter = kLeafLanes / 4;
    e_.loop(zero_, e_.int64(kQuarter), 1, [&](Value* lane) { cells.store(lane, fold(cells, lane, kQuarter, lanes)); });
    return fold(cells, zero_, 1, kQuarter);
  }

  // The subtree of the lanes that are `distance` apart, from `lane` on, among the first `lanes`.
  State fold(const Cells& cells, Value* lane, int64_t distance, int64_t lanes) {
    if (distance == lanes) return cells.load(lane);
    const State low = fold(cells, lane, 2 * distance, lanes);
    return combine(low, fold(cells, e_.CreateAdd(lane, e_.int64(distance)), 2 * distance, lanes));
  }

  // A vector holds one or more rounds of the lanes. The last steps back to end with the leaf, and its new terms are
  // then moved down to their lanes.
  State leaf_along_terms(Value* first, Value* end) {
    const ValueEmitter::Scope scope(values_);
    values_.set_width(width_);
    const State start = state_of(&Accumulator::start);
    const Cells next(e_, start, 1);
    const Cells sum(e_, lanes_from(start, 0, kLeafLanes), 1);
    sum.store(zero_, lanes_from(start, 0, kLeafLanes));
    const bool has_tail = std::ranges::any_of(lengths_, [&](int64_t length) { return length % width_ != 0; });
    Value* last = e_.CreateSub(end, e_.int64(width_));
    const auto add_vector = [&](Value* index) {
      store_terms_from(has_tail ? e_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, index, last) : index, has_tail, next);
      if (has_tail) {
        e_.branch(e_.CreateICmpSLE(index, last), {},
                  [&] { next.store(zero_, moved_down(next.load(zero_), e_.CreateSub(end, index), start)); });
      }
      for (int round = 0; round < width_; round += kLeafLanes) {
        sum.store(zero_, combine(sum.load(zero_), lanes_from(next.load(zero_), round, kLeafLanes)));
      }
    };
    e_.loop(first, end, width_, add_vector, lengths_.contains(0));

    State folded = sum.load(zero_);
    for (int half = kLeafLanes / 2; half > 0; half /= 2) {
      const State low = lanes_from(folded, 0, half);
      folded = combine(low, lanes_from(folded, half, half));
    }
    return folded;
  }

  State lanes_from(State state, int first, int count) {
    for (Value*& value : state) {
      value =
          count == 1 ? e_.CreateExtractElement(value, first) : e_.CreateShuffleVector(value, ascending(first, count));
    }
    return state;
  }

  static llvm::SmallVector<int> ascending(int first, int count) {
    llvm::SmallVector<int> lanes(count);
    std::iota(lanes.begin(), lanes.end(), first);
    return lanes;
  }

  // Leaves differ in length by little, so each possible remainder gets a fixed shuffle.
  State moved_down(const State& terms, Value* remainder, const State& start) {
    State result(terms.size());
    for (int64_t length : lengths_) {
      const auto rest = static_cast<int>(length % width_);
      for (size_t i = 0; rest > 0 && i < terms.size(); ++i) {
        Value* moved = e_.CreateShuffleVector(terms[i], start[i], ascending(width_ - rest, width_));
        result[i] = result[i] == nullptr
                        ? moved
                        : e_.CreateSelect(e_.CreateICmpEQ(remainder, e_.int64(rest)), moved, result[i]);
      }
    }
    return result;
  }

  // A vector of terms may run over the end of the innermost variable, once.
  void store_terms_from(Value* position, bool has_tail, const Cells& cell) {
    const std::vector<LaneIndex> here = coordinates(position, 1);
    const auto in_one_row = [&] { cell.store(zero_, terms(here)); };
    const int64_t extent = nest_.variables[variables_.back()].extent;
    if (variables_.size() == 1 || (!has_tail && extent % width_ == 0)) return in_one_row();
    Value* left_in_row = e_.CreateSub(e_.int64(extent), here.back().scalar);
    e_.branch(e_.CreateICmpSGE(left_in_row, e_.int64(width_)), in_one_row, [&] {
      Value* next_row = e_.CreateAdd(position, left_in_row);
      State early = terms(coordinates(e_.CreateSub(next_row, e_.int64(width_)), 1));
      const State late = terms(coordinates(next_row, 1));
      for (size_t i = 0; i < late.size(); ++i) early[i] = across(early[i], late[i], left_in_row);
      cell.store(zero_, early);
    });
  }

  // The last `count` lanes of `early`, then the first of `late`.
  Value* across(Value* early, Value* late, Value* count) {
    llvm::Type* type = early->getType();
    llvm::Type* stored = type->isIntOrIntVectorTy(1) ? type->getWithNewBitWidth(8) : type;
    Value* both = e_.stack_slot(llvm::ArrayType::get(stored, 2));
    Value* middle = e_.CreateGEP(stored, both, e_.int64(1));
    e_.CreateAlignedStore(e_.CreateZExt(early, stored), both, llvm::Align(1));
    e_.CreateAlignedStore(e_.CreateZExt(late, stored), middle, llvm::Align(1));
    Value* first = e_.CreateGEP(stored->getScalarType(), middle, e_.CreateNeg(count));
    return e_.CreateTrunc(e_.CreateAlignedLoad(stored, first, llvm::Align(1)), type);
  }

  std::vector<LaneIndex> coordinates(Value* position, int64_t innermost_step) {
    std::vector<LaneIndex> index(variables_.size());
    for (size_t i = variables_.size(); i-- > 0;) {
      Value* extent = e_.int64(nest_.variables[variables_[i]].extent);
      index[i] = {i == 0 ? position : e_.CreateURem(position, extent), i + 1 == variables_.size() ? innermost_step : 0};
      if (i > 0) position = e_.CreateUDiv(position, extent);
    }
    return index;
  }

  // Also emits the stores of those iterations.
  State terms(const std::vector<LaneIndex>& index) {
    const ValueEmitter::Scope scope(values_);
    for (size_t i = 0; i < index.size(); ++i) values_.bind(variables_[i], index[i]);
    values_.emit_determined();
    values_.emit_stores(nest_.stores);
    return state_of(&Accumulator::term);
  }

  Emitter& e_;
  const Nest& nest_;
  const Reduction& reduction_;
  ValueEmitter& values_;
  const std::vector<int> variables_;
  const bool along_terms_;
  const int width_;
  const std::set<int64_t> lengths_;  // of the leaves
  Value* const zero_ = e_.int64(0);
};

}  // namespace

void emit_reduction(Emitter& emitter, const Nest& nest, const LoopPlan& plan, ValueEmitter& values) {
  ReductionEmitter(emitter, nest, plan, values).run();
}

}  // namespace stretto::cpu
