#include "cuda/codegen/product_sums.h"

#include <bit>

#include "cuda/codegen/launch_list.h"
#include "cuda/codegen/scalar_function.h"
#include "numerics/sum_order.h"

namespace stretto::cuda {
namespace {

constexpr int64_t kJoinedBytes = 256;

int64_t bytes_of(const llvm::Type* type) { return type->getScalarSizeInBits() / 8; }

// Its first term, and its length.
std::pair<Int, Int> leaf_of(const TermTree& tree, Int leaf) {
  if (tree.has_equal_leaves()) return {leaf * tree.longest_leaf(), leaf.constant(tree.longest_leaf())};
  Int first = leaf.constant(0), length = leaf.constant(tree.terms);
  for (int64_t below = tree.leaves() / 2; below > 0; below /= 2) {
    const Int half =
        choose(length < kLeafTerms + 1, length, (length + (2 * tree.grain - 1)) / (2 * tree.grain) * tree.grain);
    Value* is_left = leaf / below % 2 < 1;
    first = choose(is_left, first, first + half);
    length = choose(is_left, half, length - half);
  }
  return {first, length};
}

}  // namespace

void count_through(Int first, Int end, int64_t step, const std::function<void(Int)>& body) {
  GpuEmitter& e = *first.e;
  if (e.getInt1(true) == e.CreateICmpEQ((first + step).value, end.value)) return body(first);
  const Cells counter(e, {first.value});
  repeat(e, [&] {
    const Int now = first.with(counter.load()[0]);
    body(now);
    counter.store({(now + step).value});
    return e.CreateICmpNE((now + step).value, end.value);
  });
}

Values load_adjacent(GpuEmitter& e, llvm::Type* type, Value* address, int64_t count) {
  if (count == 1) return {e.CreateLoad(type, address)};
  const int64_t width = std::min(count, kArrayAlignment / bytes_of(type));
  Values values;
  for (int64_t first = 0; first < count; first += width) {
    Value* vector =
        e.CreateAlignedLoad(llvm::FixedVectorType::get(type, width), e.CreateGEP(type, address, e.int64(first)),
                            llvm::Align(width * bytes_of(type)));
    for (int64_t i = 0; i < width; ++i) values.push_back(e.CreateExtractElement(vector, i));
  }
  return values;
}

void store_adjacent(GpuEmitter& e, std::span<Value* const> values, Value* address) {
  if (values.size() == 1) return static_cast<void>(e.CreateStore(values[0], address));
  llvm::Type* type = values[0]->getType();
  const int64_t width = std::min(std::ssize(values), kArrayAlignment / bytes_of(type));
  for (int64_t first = 0; first < values.size(); first += width) {
    Value* vector = llvm::PoisonValue::get(llvm::FixedVectorType::get(type, width));
    for (int64_t i = 0; i < width; ++i) vector = e.CreateInsertElement(vector, values[first + i], i);
    e.CreateAlignedStore(vector, e.CreateGEP(type, address, e.int64(first)), llvm::Align(width * bytes_of(type)));
  }
}

Value* add_sums(GpuEmitter& e, const TermTree& tree, Value* a, Value* b) {
  if (tree.flushes) return e.assembly(a->getType(), "add.rn.ftz.f32 $0, $1, $2;", "=f,f,f", {a, b});
  return a->getType()->isIntegerTy() ? e.CreateAdd(a, b) : e.CreateFAdd(a, b);
}

Value* add_product(GpuEmitter& e, const TermTree& tree, Value* sum, Value* left, Value* right) {
  llvm::Type* type = sum->getType();
  if (tree.flushes) return e.assembly(type, "fma.rn.ftz.f32 $0, $1, $2, $3;", "=f,f,f,f", {left, right, sum});
  return type->isIntegerTy() ? e.CreateAdd(e.CreateMul(left, right), sum)
                             : e.CreateIntrinsic(llvm::Intrinsic::fma, {type}, {left, right, sum});
}

// Each leaf joins the finished subtrees to its left, one for each low bit that is set in its number.
Values sum_subtree(const MatrixProduct& product, Int part, int64_t parts, const LeafEmitter& sum_leaf) {
  GpuEmitter& e = *part.e;
  const TermTree& tree = product.tree;
  llvm::Type* type = stored_type(e, product.sum_type);
  const int64_t leaves = tree.leaves() / parts;
  const auto sums_of = [&](Int number) {
    const auto [first, length] = leaf_of(tree, part * leaves + number);
    Value* zero = llvm::Constant::getNullValue(type);
    // An empty leaf must not change the sum before it, so it is -0.
    if (is_float(product.sum_type) && tree.grain == 1)
      zero = e.CreateSelect(length < 1, llvm::ConstantFP::getNegativeZero(type), zero);
    return sum_leaf(first, length, zero);
  };
  if (leaves == 1) return sums_of(part.constant(0));

  std::optional<Cells> sums;
  count_through(part.constant(0), part.constant(leaves), 1, [&](Int leaf) {
    const Values own = sums_of(leaf);
    sums.emplace(e, own);
    auto* level_type = llvm::ArrayType::get(type, own.size());
    Value* waiting = e.stack_slot(llvm::ArrayType::get(level_type, std::countr_zero<uint64_t>(leaves)));
    llvm::cast<llvm::AllocaInst>(waiting)->setAlignment(llvm::Align(kArrayAlignment));
    Value* joins = leaf.with(e.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, (leaf + 1).value, e.getTrue())).wide();
    // In a single loop, the assembler would load all the waiting sums at once, and spill to make room.
    const int64_t share = std::min(std::ssize(own), kJoinedBytes / bytes_of(type));
    for (int64_t first = 0; first < own.size(); first += share) {
      const auto join = [&](Value* level) {
        const Values earlier = load_adjacent(e, type, e.CreateGEP(level_type, waiting, {level, e.int64(first)}), share);
        Values totals = sums->load();
        for (int64_t i = 0; i < share; ++i) totals[first + i] = add_sums(e, tree, earlier[i], totals[first + i]);
        sums->store(totals);
      };
      e.loop(e.int64(0), joins, 1, join, true);
    }
    e.when(leaf < leaves - 1, [&] { store_adjacent(e, sums->load(), e.CreateGEP(level_type, waiting, joins)); });
  });
  return sums->load();
}

}  // namespace stretto::cuda
