// Each thread has a few results, and chains their terms through a leaf in registers. The operands pass through shared
// memory, and the next step's are fetched while this one's are used. Sums of earlier subtrees wait in local memory.
#include <bit>

#include "cuda/codegen/product_tiles.h"
#include "cuda/codegen/scalar_function.h"
#include "numerics/sum_order.h"

namespace stretto::cuda {
namespace {

constexpr int64_t kSideThreads = 16, kThreads = kSideThreads * kSideThreads;
constexpr int64_t kStepTerms = 16;
// Keeps the threads that store neighbouring terms of one line out of each other's banks.
constexpr int64_t kLinePadding = 1;
constexpr int64_t kBlocksToFillAGpu = 128;

TileGrid tile_for(const MatrixProduct& product) {
  const auto at_most = [&](int64_t side) {
    const auto fitted = [&](int64_t lines) {
      return std::clamp<int64_t>(std::bit_ceil<uint64_t>(lines), kSideThreads, side);
    };
    return TileGrid{fitted(product.rows), fitted(product.columns)};
  };
  int64_t side = byte_width(product.result_type) == 4 ? 128 : 64;
  while (side > 32 && at_most(side).blocks(product) < kBlocksToFillAGpu) side /= 2;
  return at_most(side);
}

class ChainedEmitter {
 public:
  ChainedEmitter(GpuEmitter& emitter, const MatrixProduct& product, const TileGrid& grid)
      : e_(emitter),
        product_(product),
        tile_(emitter, product, grid),
        type_(stored_type(emitter, product.result_type)),
        lines_{grid.rows, grid.columns},
        own_(emitter.unflatten(emitter.thread(), {kSideThreads, kSideThreads})) {
    for (int side : {0, 1}) {
      staged_[side] = e_.shared_array(type_, kStepTerms * (lines_[side] + kLinePadding));
      for (int64_t i = 0; i < share(side); ++i) fetched_[side].push_back(e_.stack_slot(type_));
    }
    for (int64_t i = 0; i < share(0) * share(1); ++i) sums_.push_back(e_.stack_slot(type_));
  }

  void run() {
    const Dims bounds = is_real() ? leaf_bounds(product_.terms) : Dims{0, product_.terms};
    if (bounds.size() == 2) {
      sum_leaf(zero_, e_.int64(product_.terms));
    } else {
      sum_tree(bounds);
    }
    for (size_t i = 0; i < sums_.size(); ++i) {
      tile_.store(own_line(0, i / share(1)), own_line(1, i % share(1)), e_.CreateLoad(type_, sums_[i]));
    }
  }

 private:
  bool is_real() const { return type_->isFloatingPointTy(); }
  // A thread's lines of the tile, and also its elements of a step.
  int64_t share(int side) const { return lines_[side] / kSideThreads; }
  Value* own_line(int side, int64_t index) { return e_.CreateAdd(own_[side], e_.int64(index * kSideThreads)); }
  Value* cell(int side, Value* line, Value* term) { return e_.times_plus(term, lines_[side] + kLinePadding, line); }

  // The line and term of one of the elements that this thread fetches, so that its neighbours fetch theirs beside it.
  std::pair<Value*, Value*> fetched_place(int side, int64_t index) {
    Value* number = e_.CreateAdd(e_.thread(), e_.int64(index * kThreads));
    if (tile_.operand(side).has_adjacent_terms) {
      const std::vector<Value*> place = e_.unflatten(number, {lines_[side], kStepTerms});
      return {place[0], place[1]};
    }
    const std::vector<Value*> place = e_.unflatten(number, {kStepTerms, lines_[side]});
    return {place[1], place[0]};
  }

  // Past the end, -0 times +0 changes no sum, not even a zero's sign.
  void fetch(Value* first, Value* end) {
    llvm::Type* stored = stored_type(e_, product_.operand_type);
    for (int side : {0, 1}) {
      Value* filler =
          side == 0 && is_real() ? llvm::ConstantFP::getNegativeZero(stored) : llvm::Constant::getNullValue(stored);
      for (int64_t i = 0; i < share(side); ++i) {
        const auto [line, term] = fetched_place(side, i);
        Value* element = tile_.load(side, line, e_.CreateAdd(first, term), end, filler);
        e_.CreateStore(is_real() ? element : e_.CreateSExt(element, type_), fetched_[side][i]);
      }
    }
  }

  void add_term(Value* term) {
    std::vector<Value*> factors[2];
    for (int side : {0, 1}) {
      for (int64_t i = 0; i < share(side); ++i)
        factors[side].push_back(e_.load_element(type_, staged_[side], cell(side, own_line(side, i), term)));
    }
    for (size_t i = 0; i < sums_.size(); ++i) {
      Value *left = factors[0][i / share(1)], *right = factors[1][i % share(1)], *sum = e_.CreateLoad(type_, sums_[i]);
      e_.CreateStore(is_real() ? e_.CreateIntrinsic(llvm::Intrinsic::fma, {type_}, {left, right, sum})
                               : e_.CreateAdd(e_.CreateMul(left, right), sum),
                     sums_[i]);
    }
  }

  // An empty leaf must not change the sum before it, so it is -0.
  void sum_leaf(Value* first, Value* end) {
    Value* start = llvm::Constant::getNullValue(type_);
    if (is_real())
      start = e_.CreateSelect(e_.CreateICmpEQ(first, end), llvm::ConstantFP::getNegativeZero(type_), start);
    for (Value* sum : sums_) e_.CreateStore(start, sum);
    fetch(first, end);
    const auto step = [&](Value* term) {
      for (int side : {0, 1}) {
        for (int64_t i = 0; i < share(side); ++i) {
          const auto [line, offset] = fetched_place(side, i);
          e_.store_element(e_.CreateLoad(type_, fetched_[side][i]), staged_[side], cell(side, line, offset));
        }
      }
      e_.barrier();
      fetch(e_.CreateAdd(term, e_.int64(kStepTerms)), end);
      e_.loop(zero_, e_.int64(kStepTerms), 1, [&](Value* index) { add_term(index); });
      e_.barrier();
    };
    e_.loop(first, end, kStepTerms, step, true);
  }

  // Each leaf joins the finished subtrees to its left, one for each low bit that is set in its number.
  void sum_tree(const Dims& bounds) {
    const int64_t leaves = std::ssize(bounds) - 1, count = std::ssize(sums_);
    const std::span table(reinterpret_cast<const uint64_t*>(bounds.data()), bounds.size());
    Value* starts = e_.table_address(table);
    Value* waiting = e_.stack_slot(llvm::ArrayType::get(type_, std::bit_width<uint64_t>(leaves) * count));
    e_.loop(zero_, e_.int64(leaves), 1, [&](Value* leaf) {
      sum_leaf(e_.load_element(e_.getInt64Ty(), starts, leaf),
               e_.load_element(e_.getInt64Ty(), starts, e_.CreateAdd(leaf, e_.int64(1))));
      Value* joins = e_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, e_.CreateNot(leaf), e_.getTrue());
      const auto join = [&](Value* level) {
        for (int64_t i = 0; i < count; ++i) {
          Value* earlier = e_.load_element(type_, waiting, e_.times_plus(level, count, e_.int64(i)));
          e_.CreateStore(e_.CreateFAdd(earlier, e_.CreateLoad(type_, sums_[i])), sums_[i]);
        }
      };
      e_.loop(zero_, joins, 1, join, true);
      for (int64_t i = 0; i < count; ++i)
        e_.store_element(e_.CreateLoad(type_, sums_[i]), waiting, e_.times_plus(joins, count, e_.int64(i)));
    });
  }

  GpuEmitter& e_;
  const MatrixProduct& product_;
  const BlockTile tile_;
  llvm::Type* const type_;
  const int64_t lines_[2];
  const std::vector<Value*> own_;
  Value* const zero_ = e_.int64(0);
  Value* staged_[2] = {};
  std::vector<Value*> fetched_[2], sums_;
};

}  // namespace

KernelLaunch chained_product(const MatrixProduct& product) {
  const TileGrid grid = tile_for(product);
  return {.code = {.threads = kThreads, .emit = [=](GpuEmitter& e) { ChainedEmitter(e, product, grid).run(); }},
          .grid = {grid.blocks(product), 1, 1}};
}

}  // namespace stretto::cuda
