#include "cpu/library/triangular.h"

#include "cpu/library/batch.h"
#include "cpu/library/kernels/triangles.h"

namespace stretto::cpu {
namespace {

constexpr int64_t kMostBytesAcross = 128 << 10;

// A batch of matrices, taken one at a time or one for each lane.
class MatrixRoutine : public Routine {
 public:
  int64_t scratch_bytes() const override { return split_.workers() * worker_bytes_; }

 protected:
  MatrixRoutine(const std::vector<View>& arrays, const Machine& machine)
      : kernels_(STRETTO_FOR_ISA(machine.isa, triangle_kernels)(arrays[0].type)),
        order_(arrays[0].dims.back()),
        lane_bytes_(kernels_.lanes * byte_width(arrays[0].type)),
        panel_bytes_(round_up(order_ * 2 * machine.vector_bytes(), 64)) {
    const int64_t rank = std::ssize(arrays[0].dims);
    batch_ = Batch(arrays, count_to(rank - 2));
    const Batch::Axis axis = batch_.take_densest(static_cast<int>(arrays.size()) - 1);
    count_ = axis.size;
    for (size_t i = 0; i < arrays.size(); ++i) {
      matrices_.push_back({nullptr, {step_of(arrays[i], rank - 2), step_of(arrays[i], rank - 1)}, axis.steps[i]});
    }
  }

  // Takes a matrix for each lane if there are enough, and if that many `elements` each stay in cache.
  bool try_across(int64_t elements, double nanoseconds, int threads) {
    if (2 * count_ < kernels_.lanes || elements * lane_bytes_ > kMostBytesAcross) return false;
    group_ = kernels_.lanes;
    worker_bytes_ = round_up(elements * lane_bytes_, 64);
    split_ = Split(groups(), 30 + nanoseconds, threads);
    return true;
  }

  bool is_across() const { return group_ > 1; }
  int64_t groups() const { return batch_.count() * ceil_div(count_, group_); }
  int64_t size_of(int64_t group) const { return std::min(group_, count_ - group % ceil_div(count_, group_) * group_); }

  Matrices matrices(void* const* arrays, int array, int64_t group) const {
    const int64_t per_axis = ceil_div(count_, group_);
    Matrices result = matrices_[array];
    result.data = batch_.address(arrays, array, group / per_axis) + group % per_axis * group_ * result.matrix_step;
    return result;
  }

  TriangleKernels kernels_;
  int64_t order_;
  int64_t lane_bytes_, panel_bytes_;
  std::vector<Matrices> matrices_;
  Split split_;
  int64_t worker_bytes_ = 0;

 private:
  Batch batch_;
  int64_t count_ = 1, group_ = 1;
};

// Large matrices are factored a column of blocks at a time, from the left.
class Cholesky final : public MatrixRoutine {
 public:
  Cholesky(const Triangular& options, const std::vector<View>& arrays, const Machine& machine)
      : MatrixRoutine(arrays, machine), panels_(ceil_div(order_, kernels_.panel_width)) {
    for (Matrices& each : matrices_) each.steps = options.lower ? each.steps : each.steps.transposed();
    const auto order = static_cast<double>(order_);
    if (order_ <= 32 && try_across(order_ * order_, order * order * (2 + order / 6), machine.threads)) return;
    threads_within_ = groups() < machine.threads && panels_ > 4 * groups() ? machine.threads : 1;
    worker_bytes_ = panels_ * panel_bytes_;
    split_ = Split(groups(), order * order * (1 + order / 200), threads_within_ > 1 ? 1 : machine.threads);
  }

  void run(void* const* arrays, std::byte* scratch, ThreadPool& pool) const override {
    split_.run(pool, [&](int64_t begin, int64_t end, int worker) {
      std::byte* const own = scratch + worker * worker_bytes_;
      for (int64_t group = begin; group < end; ++group) {
        const Matrices a = matrices(arrays, 0, group);
        const Matrices l = matrices(arrays, 1, group);
        is_across() ? kernels_.factor_across(order_, a, l, size_of(group), own) : factor(a, l, own, pool);
      }
    });
  }

 private:
  template <typename Body>
  void for_panels_from(int64_t first, double nanoseconds_each, ThreadPool& pool, const Body& body) const {
    Split(panels_ - first, nanoseconds_each, threads_within_)
        .run(pool, [&](int64_t begin, int64_t end, int /*worker*/) {
          for (int64_t panel = first + begin; panel < first + end; ++panel) body(panel);
        });
  }

  void factor(Matrices a, Matrices l, std::byte* panels, ThreadPool& pool) const {
    const auto width = static_cast<double>(kernels_.panel_width);
    bool has_failed = false;
    for (int64_t block = 0; block < panels_ && !has_failed; ++block) {
      has_failed = !kernels_.factor_block(order_, a, block, block, panels);
      for_panels_from(block + 1, 0.4 * width * width * static_cast<double>(block + 1), pool,
                      [&](int64_t panel) { kernels_.factor_block(order_, a, panel, block, panels); });
    }
    for_panels_from(0, 3 * static_cast<double>(order_), pool,
                    [&](int64_t panel) { kernels_.write_factor(order_, l, panel, has_failed, panels); });
  }

  int64_t panels_;
  int threads_within_ = 1;
};

class TriangularSolve final : public MatrixRoutine {
 public:
  TriangularSolve(const Triangular& options, const std::vector<View>& arrays, const Machine& machine)
      : MatrixRoutine(arrays, machine),
        solve_{order_, product(std::span(arrays[1].dims).last(2)) / order_,
               options.transpose == Triangular::Transpose::kAdjoint, options.unit_diagonal} {
    const TriangularForm form(options, order_);
    for (int i : {0, 1, 2})
      matrices_[i].steps = i == 0 ? form.lower_matrix(matrices_[i].steps) : form.sides(matrices_[i].steps);
    const auto system_nanoseconds = static_cast<double>(order_ * (order_ + 20)) / 4;
    const bool fills_lanes = solve_.systems >= kernels_.lanes;
    if (!fills_lanes && order_ <= 32 &&
        try_across(order_ * (order_ + solve_.systems), system_nanoseconds * static_cast<double>(solve_.systems),
                   machine.threads)) {
      return;
    }
    panels_ = ceil_div(solve_.systems, kernels_.panel_width);
    worker_bytes_ = panel_bytes_;
    split_ = Split(groups() * panels_, 30 + system_nanoseconds, machine.threads);
  }

  void run(void* const* arrays, std::byte* scratch, ThreadPool& pool) const override {
    split_.run(pool, [&](int64_t begin, int64_t end, int worker) {
      std::byte* const own = scratch + worker * worker_bytes_;
      for (int64_t item = begin; item < end; ++item) {
        const int64_t group = item / panels_;
        const Matrices l = matrices(arrays, 0, group);
        const Matrices b = matrices(arrays, 1, group);
        const Matrices x = matrices(arrays, 2, group);
        if (is_across()) {
          kernels_.solve_across(solve_, l, b, x, size_of(group), own);
        } else {
          kernels_.solve_panel(solve_, l, b, x, item % panels_ * kernels_.panel_width, own);
        }
      }
    });
  }

 private:
  Substitution solve_;
  int64_t panels_ = 1;
};

}  // namespace

std::unique_ptr<Routine> make_cholesky(const Instruction& instruction, const std::vector<View>& arrays,
                                       const Machine& machine) {
  return std::make_unique<Cholesky>(instruction.get<Triangular>(), arrays, machine);
}

std::unique_ptr<Routine> make_triangular_solve(const Instruction& instruction, const std::vector<View>& arrays,
                                               const Machine& machine) {
  return std::make_unique<TriangularSolve>(instruction.get<Triangular>(), arrays, machine);
}

}  // namespace stretto::cpu
