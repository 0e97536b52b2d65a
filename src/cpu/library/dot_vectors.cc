#include "cpu/library/dot_vectors.h"

#include <bit>
#include <cmath>

#include "cpu/library/dot_choice.h"
#include "numerics/sum_order.h"

namespace stretto::cpu {
namespace {

constexpr int64_t kLeastLeaves = 8;
constexpr int64_t kTasksPerThread = 4;

template <typename T>
class VectorDot final : public Routine {
 public:
  VectorDot(Dims bounds, const Microkernels& kernels, const Machine& machine)
      : bounds_(std::move(bounds)),
        leaves_(std::ssize(bounds_) - 1),
        lanes_(kernels.vector_bytes / static_cast<int64_t>(sizeof(T))),
        kernel_(find_tile(kernels, TileForm::kLanewiseTransposed, 0, 1, 1)) {
    const int64_t threads = useful_threads(static_cast<double>(bounds_.back()) / 2, machine);
    if (threads > 1) tasks_ = std::min<int64_t>(std::bit_floor<uint64_t>(kTasksPerThread * threads), leaves_ / lanes_);
    for (int64_t term = 0; term <= kLeafTerms; ++term) term_bytes_.push_back(term * static_cast<int64_t>(sizeof(T)));
  }

  int64_t scratch_bytes() const override { return leaves_ * static_cast<int64_t>(sizeof(T)); }

  void run(void* const* arrays, std::byte* scratch, ThreadPool& pool) const override {
    T* sums = reinterpret_cast<T*>(scratch);
    const int64_t share = leaves_ / tasks_;
    const auto run_task = [&](int64_t task, int /*worker*/) {
      // Each lane reads its own run from end to end, which memory delivers faster than neighbouring leaves.
      const int64_t run = share / lanes_;
      for (int64_t leaf = 0; leaf < run; ++leaf) sum_leaves(arrays, task * share + leaf, run, sums);
      add_up(sums + task * share, share, 1);
    };
    tasks_ == 1 ? run_task(0, 0) : pool.parallel_for(tasks_, run_task);
    add_up(sums, leaves_, share);
    *static_cast<T*>(arrays[2]) = sums[0];
  }

 private:
  // Those from `first` on, `stride` apart.
  void sum_leaves(void* const* arrays, int64_t first, int64_t stride, T* sums) const {
    int64_t starts[kMostLanes];
    int64_t shared = kLeafTerms;
    for (int64_t lane = 0, leaf = first; lane < lanes_; ++lane, leaf += stride) {
      starts[lane] = bounds_[leaf] * static_cast<int64_t>(sizeof(T));
      shared = std::min(shared, bounds_[leaf + 1] - bounds_[leaf]);
    }
    static constexpr int64_t kZero = 0;
    const auto operand = [&](int side) {
      return TileOperand{static_cast<const std::byte*>(arrays[side]), &kZero, &kZero, term_bytes_.data(), starts};
    };
    T chains[kMostLanes];
    kernel_({operand(0), operand(1), {reinterpret_cast<std::byte*>(chains), &kZero, &kZero}, {0, shared}},
            {0, 1, 0, 1});

    const T *left = static_cast<const T*>(arrays[0]), *right = static_cast<const T*>(arrays[1]);
    for (int64_t lane = 0, leaf = first; lane < lanes_; ++lane, leaf += stride) {
      T sum = chains[lane];
      for (int64_t i = bounds_[leaf] + shared; i < bounds_[leaf + 1]; ++i) sum = std::fma(left[i], right[i], sum);
      // An empty leaf must not change the sum before it.
      sums[leaf] = bounds_[leaf] == bounds_[leaf + 1] ? -T{} : sum;
    }
  }

  // Of those that are `step` apart, into the first.
  static void add_up(T* sums, int64_t count, int64_t step) {
    for (; step < count; step *= 2) {
      for (int64_t i = 0; i < count; i += 2 * step) sums[i] += sums[i + step];
    }
  }

  const Dims bounds_;
  const int64_t leaves_, lanes_;
  const TileKernel kernel_;
  int64_t tasks_ = 1;
  Dims term_bytes_;
};

}  // namespace

std::unique_ptr<Routine> make_vector_dot(const Contraction& contraction, ElementType type, const Machine& machine) {
  const std::vector<Axis>& terms = contraction.terms;
  const bool is_plain = terms.size() == 1 && terms[0].left == 1 && terms[0].right == 1;
  if (!is_plain || elements_of(contraction.outputs) != 1 || std::ssize(contraction.leaf_bounds) <= kLeastLeaves)
    return nullptr;
  // Wider vectors would read more streams than a processor can follow.
  const Isa isa = machine.isa == Isa::kAvx512 ? Isa::kAvx2 : machine.isa;
  const Microkernels& kernels = *STRETTO_FOR_ISA(isa, microkernels)(type);
  if (type == ElementType::kF32) return std::make_unique<VectorDot<float>>(contraction.leaf_bounds, kernels, machine);
  if (type == ElementType::kF64) return std::make_unique<VectorDot<double>>(contraction.leaf_bounds, kernels, machine);
  return nullptr;
}

}  // namespace stretto::cpu
