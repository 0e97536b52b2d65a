#include "cpu/library/fft.h"

#include <bit>
#include <limits>

#include "cpu/library/kernels/fft_lines.h"

namespace stretto::cpu {
namespace {

// For a vector's worth of transforms.
double nanoseconds_for(int64_t length) {
  return 20 + 0.7 * static_cast<double>(length * std::bit_width<uint64_t>(length));
}

// The transforms along one dimension. The result may be the operand.
template <typename T>
class FftAlong final : public Routine {
 public:
  FftAlong(const FftStage& stage, const std::vector<View>& arrays, const Machine& machine)
      : kernels_(std::get<FftKernels<T>>(STRETTO_FOR_ISA(machine.isa, fft_kernels)())),
        plan_(stage.kind, stage.length),
        batch_(arrays, other_dims(std::ssize(arrays[0].dims), {stage.dim})),
        lanes_(machine.vector_bytes() / sizeof(T)) {
    const Batch::Axis lines = batch_.take_densest(0);
    lines_ = lines.size;
    from_ = {nullptr, arrays[0].dims[stage.dim], lines.steps[0], step_of(arrays[0], stage.dim)};
    to_ = {nullptr, arrays[1].dims[stage.dim], lines.steps[1], step_of(arrays[1], stage.dim)};
    const double matrix_nanoseconds = choose_matrix();
    const int64_t lane_bytes = 2 * plan_.buffer_length() * lanes_ * sizeof(Complex<T>);
    const bool spills = lane_bytes > (from_.element_step <= sizeof(Complex<T>) ? 1 : 16) * machine.l2_bytes;
    const double across_nanoseconds = nanoseconds_for(plan_.pass_length) * (spills ? 3 : 1);
    is_within_line_ = matrix_nanoseconds * static_cast<double>(std::min(lines_, lanes_)) < across_nanoseconds;
    if (is_within_line_) {
      plan_within_line(machine, matrix_nanoseconds);
    } else {
      groups_ = ceil_div(lines_, lanes_);
      split_ = Split(batch_.count() * groups_, across_nanoseconds, machine.threads);
      worker_bytes_ = round_up(lane_bytes, 64);
    }
  }

  int64_t scratch_bytes() const override { return split_.workers() * worker_bytes_; }

  void run(void* const* arrays, std::byte* scratch, ThreadPool& pool) const override {
    split_.run(pool, [&](int64_t begin, int64_t end, int worker) {
      std::byte* const own = scratch + worker * worker_bytes_;
      for (int64_t item = begin; item < end; ++item) {
        const int64_t line = item % groups_ * (is_within_line_ ? 1 : lanes_);
        FftSide from = from_;
        FftSide to = to_;
        from.data = batch_.address(arrays, 0, item / groups_) + line * from.line_step;
        to.data = batch_.address(arrays, 1, item / groups_) + line * to.line_step;
        if (is_within_line_) {
          kernels_.within_line(plan_, matrix_, from, to, own, own + line_bytes_, pool);
        } else {
          kernels_.across_lines(plan_, from, to, std::min(lanes_, lines_ - line), own);
        }
      }
    });
  }

 private:
  // Cuts the passes where the lanes are fullest and the sides most alike. Returns the time for one line.
  double choose_matrix() {
    double best = std::numeric_limits<double>::infinity();
    int64_t rows = 1;
    for (size_t passes = 1; passes < plan_.passes.size(); ++passes) {
      rows *= plan_.passes[passes - 1].radix;
      const int64_t columns = plan_.pass_length / rows;
      const double nanoseconds =
          static_cast<double>(ceil_div(columns, lanes_)) * nanoseconds_for(rows) +
          static_cast<double>(ceil_div(rows, lanes_)) * nanoseconds_for(columns) +
          0.2 * static_cast<double>(plan_.pass_length) * (rows > 1024 || columns > 1024 ? 20 : 1);
      if (nanoseconds >= best) continue;
      best = nanoseconds;
      matrix_ = {passes, rows, columns};
    }
    return best;
  }

  void plan_within_line(const Machine& machine, double nanoseconds) {
    groups_ = lines_;
    const int threads = batch_.count() * lines_ < machine.threads && nanoseconds > 50'000 ? machine.threads : 1;
    const auto split = [&](int64_t count, int64_t length) {
      return Split(std::max<int64_t>(count / lanes_, 1), nanoseconds_for(length), threads);
    };
    matrix_.column_split = split(matrix_.columns, matrix_.rows);
    matrix_.row_split = split(matrix_.rows, matrix_.columns);
    matrix_.worker_bytes = 2 * std::max(matrix_.rows, matrix_.columns) * lanes_ * sizeof(Complex<T>);
    split_ = Split(batch_.count() * lines_, nanoseconds, threads > 1 ? 1 : machine.threads);
    line_bytes_ = 2 * round_up(plan_.buffer_length(), 8) * sizeof(Complex<T>);
    worker_bytes_ = line_bytes_ + threads * matrix_.worker_bytes;
  }

  FftKernels<T> kernels_;
  FftPlan<T> plan_;
  Batch batch_;
  int64_t lanes_;
  int64_t lines_ = 0;
  FftSide from_, to_;
  bool is_within_line_ = false;
  FftMatrix matrix_;
  int64_t groups_ = 0;
  Split split_;
  int64_t line_bytes_ = 0, worker_bytes_ = 0;
};

// Between its stages the values lie in the result, or in scratch memory if the result is real.
class FftRoutine final : public Routine {
 public:
  FftRoutine(const Fft& fft, const std::vector<View>& arrays, const Machine& machine) {
    const std::vector<FftStage> stages = fft_stages(fft, std::ssize(arrays[0].dims));
    View between = arrays[1];
    if (fft.kind == Fft::Kind::kIrfft && stages.size() > 1) {
      between = {arrays[0].type, arrays[0].dims, row_major_strides(arrays[0].dims)};
      between_bytes_ = round_up(product(between.dims) * byte_width(between.type), 64);
    }
    for (const FftStage& stage : stages) {
      const std::vector<View> sides = {stages_.empty() ? arrays[0] : between,
                                       &stage == &stages.back() ? arrays[1] : between};
      if (part_type(between.type) == ElementType::kF32) {
        stages_.push_back(std::make_unique<FftAlong<float>>(stage, sides, machine));
      } else {
        stages_.push_back(std::make_unique<FftAlong<double>>(stage, sides, machine));
      }
      stage_bytes_ = std::max(stage_bytes_, stages_.back()->scratch_bytes());
    }
  }

  int64_t scratch_bytes() const override { return between_bytes_ + stage_bytes_; }

  void run(void* const* arrays, std::byte* scratch, ThreadPool& pool) const override {
    void* const between = between_bytes_ > 0 ? scratch : arrays[1];
    for (size_t i = 0; i < stages_.size(); ++i) {
      void* const sides[] = {i == 0 ? arrays[0] : between, i + 1 == stages_.size() ? arrays[1] : between};
      stages_[i]->run(sides, scratch + between_bytes_, pool);
    }
  }

 private:
  std::vector<std::unique_ptr<Routine>> stages_;
  int64_t between_bytes_ = 0, stage_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Routine> make_fft(const Instruction& instruction, const std::vector<View>& arrays,
                                  const Machine& machine) {
  return std::make_unique<FftRoutine>(instruction.get<Fft>(), arrays, machine);
}

}  // namespace stretto::cpu
