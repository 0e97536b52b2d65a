// Kernels with a thread for each result and no shared memory: for tiny matrices, depthwise convolutions, long sums with
// few results, and the sums of a split product's parts.
#include "cuda/codegen/product_kernels.h"
#include "cuda/codegen/product_operands.h"
#include "cuda/codegen/scalar_function.h"
#include "numerics/sum_order.h"

namespace stretto::cuda {
namespace {

constexpr int kBlockThreads = 128;
// Terms are loaded in groups, so that many are in flight. A short sum is one group.
constexpr int64_t kGroupTerms = 16, kMostUnrolledTerms = kBf16DotBlock;

// The part, batch, row and column.
using ResultPlace = std::array<Int, 4>;

// Neighbouring threads differ along `fastest`, one of the epilogue's axes.
KernelLaunch thread_for_each(const MatrixProduct& product, int64_t parts, int fastest, const Epilogue& epilogue,
                             const std::function<Value*(const MatrixProduct&, const ResultPlace&)>& sum_at) {
  const auto emit = [=](GpuEmitter& e) {
    const Dims order = joined(other_dims(4, {1 + fastest}), {1 + fastest});
    const Dims extents = {parts, product.batches, product.lines[0], product.lines[1]};
    e.for_each_thread(parts * product.results(), [&](Value* number) {
      const std::vector<Value*> digits = e.unflatten(number, pick(extents, order));
      ResultPlace place;
      for (size_t i = 0; i < place.size(); ++i) place[order[i]] = Int{&e, digits[i]}.resized(product.index_bits());
      Value* sum = sum_at(product, place);
      const Int batch = place[0] * product.batches + place[1];
      epilogue.emit(e, fastest, {{{batch.wide(), place[2].wide(), place[3].wide()}, {sum}, e.getTrue()}});
    });
  };
  return {.code = {.threads = kBlockThreads, .emit = emit},
          .grid = {ceil_div(parts * product.results(), kBlockThreads), 1, 1}};
}

// The axis along which the larger operand is adjacent, or else the results.
int fastest_axis(const MatrixProduct& product, const Epilogue& epilogue) {
  const int side = product.lines[0] > product.lines[1] ? 0 : 1;
  if (product.operands[side].batches.distance() == 1) return 0;
  if (product.operands[side].lines.distance() == 1) return 1 + side;
  return std::ranges::min({2, 1, 0}, {}, [&](int axis) { return epilogue.distance(axis); });
}

Value* widened(GpuEmitter& e, ElementType type, Value* stored) {
  switch (type) {
    case ElementType::kBF16:
      return e.CreateBitCast(e.CreateShl(e.CreateZExt(stored, e.getInt32Ty()), 16), e.getFloatTy());
    case ElementType::kF16:
      return e.CreateFPExt(e.CreateBitCast(stored, e.getHalfTy()), e.getFloatTy());
    case ElementType::kS8:
      return e.CreateSExt(stored, e.getInt32Ty());
    default:
      return stored;
  }
}

class DirectEmitter {
 public:
  DirectEmitter(const MatrixProduct& product, const ResultPlace& place)
      : e_(*place[0].e),
        product_(product),
        addresses_{OperandAddresses(product, 0, place[1]), OperandAddresses(product, 1, place[1])},
        lines_{addresses_[0].line(place[2], 0), addresses_[1].line(place[3], 0)} {}

  Values sum_leaf(Int first, Int length, Value* zero) const {
    const Cells sum(e_, {zero});
    const auto take_group = [&](Value* done) {
      const Int earlier = Int{&e_, done}.resized(product_.index_bits());
      sum.store({add_group(sum.load()[0], first + earlier, length - earlier)});
    };
    e_.loop(e_.int64(0), length.wide(), group_terms(), take_group, true);
    return sum.load();
  }

 private:
  bool has_blocks() const { return product_.operand_type == ElementType::kBF16; }

  int64_t group_terms() const {
    const int64_t longest = product_.tree.longest_leaf();
    return longest <= kMostUnrolledTerms ? longest : has_blocks() ? kBf16DotBlock : kGroupTerms;
  }

  // Of bf16, a group is a block of the promised order.
  Value* add_group(Value* sum, Int first, Int remaining) const {
    const TermTree& tree = product_.tree;
    Values is_real(group_terms()), factors[2];
    for (int64_t i = 1; i < group_terms() && !tree.has_whole_steps(group_terms()); ++i)
      is_real[i] = first.constant(i) < remaining;
    for (int side : {0, 1}) {
      const int64_t run = direct_run(product_, side);
      for (int64_t i = 0; i < group_terms(); i += run) {
        OperandAddresses::Element source = addresses_[side].element(lines_[side], addresses_[side].term(first, i));
        source.exists = both(e_, source.exists, is_real[i]);
        for (Value* stored : addresses_[side].load(source, run))
          factors[side].push_back(widened(e_, product_.operand_type, stored));
      }
    }
    Values chains = has_blocks() ? Values(2, llvm::Constant::getNullValue(sum->getType())) : Values{sum};
    for (int64_t i = 0; i < group_terms(); ++i) {
      Value*& chain = chains[i % chains.size()];
      Value* longer = add_product(e_, tree, chain, factors[0][i], factors[1][i]);
      chain = is_real[i] == nullptr ? longer : e_.CreateSelect(is_real[i], longer, chain);
    }
    return has_blocks() ? add_sums(e_, tree, sum, add_sums(e_, tree, chains[0], chains[1])) : chains[0];
  }

  GpuEmitter& e_;
  const MatrixProduct& product_;
  const std::array<OperandAddresses, 2> addresses_;
  const std::array<OperandAddresses::Part, 2> lines_;
};

}  // namespace

KernelLaunch direct_product(const MatrixProduct& product, int64_t parts, const Epilogue& epilogue) {
  const auto sum_at = [=](const MatrixProduct& matrices, const ResultPlace& place) {
    const DirectEmitter emitter(matrices, place);
    return sum_subtree(matrices, place[0], parts, std::bind_front(&DirectEmitter::sum_leaf, &emitter))[0];
  };
  return thread_for_each(product, parts, fastest_axis(product, epilogue), epilogue, sum_at);
}

KernelLaunch sum_of_parts(const MatrixProduct& product, int array, int64_t joined, int64_t parts,
                          const Epilogue& epilogue) {
  const auto sum_at = [=](const MatrixProduct& matrices, const ResultPlace& place) {
    GpuEmitter& e = *place[0].e;
    const int64_t results = matrices.results(), columns = matrices.lines[1];
    Value* const digits[] = {place[0].wide(), place[1].wide(), place[2].wide(), place[3].wide()};
    Value* first = e.offset_of(digits, {joined * results, matrices.lines[0] * columns, columns, 1});
    Values sums;
    for (int64_t i = 0; i < joined; ++i) {
      sums.push_back(e.load_element(stored_type(e, matrices.sum_type), e.arrays()[array],
                                    e.CreateAdd(first, e.int64(i * results))));
    }
    for (int64_t count = joined / 2; count > 0; count /= 2) {
      for (int64_t i = 0; i < count; ++i) sums[i] = add_sums(e, matrices.tree, sums[2 * i], sums[2 * i + 1]);
    }
    return sums[0];
  };
  return thread_for_each(product, parts, 2, epilogue, sum_at);
}

}  // namespace stretto::cuda
