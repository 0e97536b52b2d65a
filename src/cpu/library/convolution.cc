#include "cpu/library/convolution.h"

#include <numeric>

#include "cpu/library/convolution_padding.h"
#include "cpu/library/dot_blocks.h"
#include "numerics/sum_order.h"

namespace stretto::cpu {
namespace {

// Along one spatial dimension, the outputs whose windows meet the holes of a dilated input in the same places.
// They are a convolution without holes, by the taps that remain.
struct Phase {
  int64_t first_output, outputs, output_step;
  int64_t first_tap, taps, tap_step;
  int64_t first_input, input_per_output, input_per_tap;

  int64_t last_input() const { return first_input + (outputs - 1) * input_per_output + (taps - 1) * input_per_tap; }
};

// `holes` is the input's dilation, or 1 if its holes are to be written out as zeros.
std::vector<Phase> phases_of(const WindowDim& window, int64_t outputs, int64_t holes) {
  const int64_t output_step = holes / std::gcd(holes, window.stride);
  const int64_t tap_step = holes / std::gcd(holes, window.window_dilation);
  std::vector<Phase> phases;
  for (int64_t output = 0; output < std::min(output_step, outputs); ++output) {
    const auto position = [&](int64_t tap) {
      return output * window.stride + tap * window.window_dilation - window.low;
    };
    int64_t tap = 0;
    while (tap < window.size && position(tap) % holes != 0) ++tap;
    phases.push_back({output, ceil_div(outputs - output, output_step), output_step, tap,
                      ceil_div(window.size - tap, tap_step), tap_step, position(tap) / holes,
                      window.stride * output_step / holes, window.window_dilation * tap_step / holes});
  }
  return phases;
}

// How many of a convolution's first `terms` terms the phases keep.
int64_t kept_terms(int64_t terms, const std::vector<WindowDim>& window, const std::vector<Phase>& phases) {
  int64_t kept = 0;
  int64_t kept_within = 1;
  for (size_t dim = window.size(); dim-- > 0;) {
    const Phase& phase = phases[dim];
    const int64_t from_first = terms % window[dim].size - phase.first_tap;
    const bool is_kept = from_first >= 0 && from_first % phase.tap_step == 0;
    kept = (is_kept ? kept : 0) + ceil_div(std::max<int64_t>(0, from_first), phase.tap_step) * kept_within;
    kept_within *= phase.taps;
    terms /= window[dim].size;
  }
  return kept + terms * kept_within;
}

// A convolution as contractions, one for each combination of phases.
struct Lowering {
  std::optional<PaddedCopy> padding;
  std::vector<Contraction> contractions;
};

class Lowerer {
 public:
  Lowerer(const Convolution& convolution, const std::vector<View>& arrays)
      : convolution_(convolution), input_(arrays[0]), kernel_(arrays[1]), result_(arrays[2]) {}

  Lowering lower() {
    Lowering lowering;
    std::vector<std::vector<Phase>> phases;
    Dims phase_counts;
    for (size_t dim = 0; dim < convolution_.window.size(); ++dim) {
      const WindowDim& window = convolution_.window[dim];
      phases.push_back(
          phases_of(window, result_.dims[convolution_.output_spatial[dim]], skips_holes() ? window.base_dilation : 1));
      phase_counts.push_back(std::ssize(phases.back()));
    }
    lowering.padding = pad_for(phases);
    if (lowering.padding) input_.strides = lowering.padding->strides();

    Dims index(phases.size());
    do {
      std::vector<Phase> chosen;
      chosen.reserve(phases.size());
      for (size_t dim = 0; dim < phases.size(); ++dim) chosen.push_back(phases[dim][index[dim]]);
      lowering.contractions.push_back(contraction_of(chosen));
    } while (next_index(index, phase_counts));
    return lowering;
  }

 private:
  // A bf16 term's chain depends on its position.
  bool skips_holes() const { return input_.type != ElementType::kBF16; }

  // The copy that holds all that the phases read, if the input does not. Moves the phases into it.
  std::optional<PaddedCopy> pad_for(std::vector<std::vector<Phase>>& phases) const {
    std::vector<PaddedDim> dims;
    dims.reserve(input_.dims.size());
    for (size_t i = 0; i < input_.dims.size(); ++i) dims.push_back({input_.dims[i], input_.strides[i], input_.dims[i]});
    bool is_needed = false;
    for (size_t spatial = 0; spatial < phases.size(); ++spatial) {
      int64_t first = 0;
      int64_t last = 0;
      for (const Phase& phase : phases[spatial]) {
        if (phase.taps == 0) continue;
        first = std::min(first, phase.first_input);
        last = std::max(last, phase.last_input());
      }
      for (Phase& phase : phases[spatial]) phase.first_input -= first;
      PaddedDim& dim = dims[convolution_.input_spatial[spatial]];
      dim.low = -first;
      dim.padded_size = last - first + 1;
      dim.spread = skips_holes() ? 1 : convolution_.window[spatial].base_dilation;
      is_needed = is_needed || first < 0 || last >= dim.size || dim.spread > 1;
    }
    if (!is_needed) return std::nullopt;
    return PaddedCopy(dims, byte_width(input_.type));
  }

  Contraction contraction_of(const std::vector<Phase>& phases) const {
    const Convolution& dims = convolution_;
    const int64_t images = result_.dims[dims.output_batch];
    const int64_t features = kernel_.dims[dims.kernel_input_feature];
    const int64_t groups = dims.feature_groups * dims.batch_groups;
    const int64_t filters = result_.dims[dims.output_feature] / groups;
    const int64_t image_stride = input_.strides[dims.input_batch];
    const int64_t feature_stride = input_.strides[dims.input_feature];
    const Axis filter = {filters, 0, kernel_.strides[dims.kernel_output_feature], result_.strides[dims.output_feature]};

    Contraction contraction;
    contraction.outputs = {{groups, dims.batch_groups > 1 ? images * image_stride : features * feature_stride,
                            filters * filter.right, filters * filter.result},
                           filter,
                           {images, image_stride, 0, result_.strides[dims.output_batch]}};
    contraction.terms = {{features, feature_stride, kernel_.strides[dims.kernel_input_feature]}};
    int64_t all_terms = features;
    for (size_t dim = 0; dim < phases.size(); ++dim) {
      add_spatial(dim, phases[dim], contraction);
      all_terms *= dims.window[dim].size;
    }
    contraction.leaf_bounds = leaf_bounds(all_terms);
    for (int64_t& bound : contraction.leaf_bounds) bound = kept_terms(bound, dims.window, phases);
    if (contraction.leaf_bounds.back() == 0)
      contraction = {contraction.outputs, {}, {0, 0}, 0, 0, contraction.result_start};
    return simplified(std::move(contraction));
  }

  void add_spatial(size_t dim, const Phase& phase, Contraction& contraction) const {
    const WindowDim& window = convolution_.window[dim];
    const int64_t input = input_.strides[convolution_.input_spatial[dim]];
    const int64_t kernel = kernel_.strides[convolution_.kernel_spatial[dim]];
    const int64_t result = result_.strides[convolution_.output_spatial[dim]];
    contraction.outputs.push_back({phase.outputs, phase.input_per_output * input, 0, phase.output_step * result});
    contraction.terms.push_back(
        {phase.taps, phase.input_per_tap * input, (window.reversed ? -kernel : kernel) * phase.tap_step});
    contraction.left_start += phase.first_input * input;
    contraction.right_start += (window.reversed ? window.size - 1 - phase.first_tap : phase.first_tap) * kernel;
    contraction.result_start += phase.first_output * result;
  }

  const Convolution& convolution_;
  View input_;
  const View& kernel_;
  const View& result_;
};

// Pads the whole input, and then runs each contraction, each step on all threads.
class WholeConvolution final : public Routine {
 public:
  WholeConvolution(const Convolution& convolution, const std::vector<View>& arrays, const Machine& machine) {
    Lowering lowering = Lowerer(convolution, arrays).lower();
    padding_ = std::move(lowering.padding);
    for (const Contraction& contraction : lowering.contractions) {
      const DotChoice choice = choose_dot(contraction, arrays[0].type, machine);
      contractions_.push_back(make_contraction(contraction, choice, machine));
      contraction_bytes_ = std::max(contraction_bytes_, contractions_.back()->scratch_bytes());
      cycles_ += choice.cycles;
    }
    if (padding_) {
      constexpr double kCopiedBytesPerCycle = 8;
      padding_tasks_ = useful_threads(static_cast<double>(padding_->bytes()) / kCopiedBytesPerCycle, machine);
    }
  }

  double cycles() const { return cycles_; }
  int64_t padded_bytes() const { return padding_ ? round_up(padding_->bytes(), 64) : 0; }
  int64_t scratch_bytes() const override { return padded_bytes() + contraction_bytes_; }

  void run(void* const* arrays, std::byte* scratch, ThreadPool& pool) const override {
    if (padding_) pad(*padding_, static_cast<const std::byte*>(arrays[0]), scratch, pool);
    void* const padded_arrays[] = {padding_ ? scratch : arrays[0], arrays[1], arrays[2]};
    for (const auto& contraction : contractions_) contraction->run(padded_arrays, scratch + padded_bytes(), pool);
  }

 private:
  void pad(const PaddedCopy& copy, const std::byte* input, std::byte* padded, ThreadPool& pool) const {
    const auto pad_share = [&](int64_t task, int /*worker*/) {
      copy.copy_rows(input, padded, task * copy.rows() / padding_tasks_, (task + 1) * copy.rows() / padding_tasks_);
    };
    padding_tasks_ == 1 ? pad_share(0, 0) : pool.parallel_for(padding_tasks_, pad_share);
  }

  std::optional<PaddedCopy> padding_;
  int64_t padding_tasks_ = 1;
  std::vector<std::unique_ptr<Routine>> contractions_;
  int64_t contraction_bytes_ = 0;
  double cycles_ = 0;
};

// Each task pads and convolves a few images, which then stay in its cache and need little scratch.
class ConvolutionByImages final : public Routine {
 public:
  ConvolutionByImages(const Convolution& convolution, const std::vector<View>& arrays, int64_t images,
                      const Machine& machine)
      : part_(convolution, with_images(convolution, arrays, images),
              {machine.isa, 1, machine.l1_bytes, machine.l2_bytes}),
        tasks_(arrays[2].dims[convolution.output_batch] / images),
        workers_(machine.threads),
        input_bytes_(images * arrays[0].strides[convolution.input_batch] * byte_width(arrays[0].type)),
        result_bytes_(images * arrays[2].strides[convolution.output_batch] * byte_width(arrays[2].type)) {}

  int64_t scratch_bytes() const override { return workers_ * part_.scratch_bytes(); }

  void run(void* const* arrays, std::byte* scratch, ThreadPool& pool) const override {
    const auto convolve = [&](int64_t task, int worker) {
      void* const part[] = {static_cast<std::byte*>(arrays[0]) + task * input_bytes_, arrays[1],
                            static_cast<std::byte*>(arrays[2]) + task * result_bytes_};
      part_.run(part, scratch + worker * part_.scratch_bytes(), pool);
    };
    if (workers_ > 1) return pool.parallel_for(tasks_, convolve);
    for (int64_t task = 0; task < tasks_; ++task) convolve(task, 0);
  }

 private:
  static std::vector<View> with_images(const Convolution& convolution, std::vector<View> arrays, int64_t images) {
    arrays[0].dims[convolution.input_batch] = images;
    arrays[2].dims[convolution.output_batch] = images;
    return arrays;
  }

  WholeConvolution part_;
  int64_t tasks_, workers_, input_bytes_, result_bytes_;
};

// How many images a task should take, or 0 if the batch does not split well.
int64_t images_per_task(const Convolution& convolution, const std::vector<View>& arrays, const Machine& machine) {
  const int64_t images = arrays[2].dims[convolution.output_batch];
  // Fewer outputs would not repay packing the kernel, and closer images would share cache lines.
  constexpr int64_t kFewestPositions = 256;
  constexpr int64_t kFewestInputs = 256;
  if (convolution.batch_groups > 1) return 0;
  const int64_t positions = product(pick(arrays[2].dims, convolution.output_spatial));
  const int64_t fewest =
      std::max(ceil_div(kFewestPositions, positions),
               ceil_div(kFewestInputs, std::max<int64_t>(1, arrays[0].strides[convolution.input_batch])));
  for (int64_t count = fewest; count < images && count <= 8 * fewest; ++count) {
    const int64_t tasks = images / count;
    if (images % count == 0 && (tasks % machine.threads == 0 || tasks >= 8 * machine.threads)) return count;
  }
  return 0;
}

}  // namespace

std::unique_ptr<Routine> make_convolution(const Instruction& instruction, const std::vector<View>& arrays,
                                          const Machine& machine) {
  const auto& convolution = instruction.get<Convolution>();
  auto whole = std::make_unique<WholeConvolution>(convolution, arrays, machine);
  const bool is_large =
      whole->padded_bytes() > machine.l2_bytes / 4 && useful_threads(whole->cycles(), machine) == machine.threads;
  const int64_t images = is_large ? images_per_task(convolution, arrays, machine) : 0;
  if (images == 0) return whole;
  return std::make_unique<ConvolutionByImages>(convolution, arrays, images, machine);
}

}  // namespace stretto::cpu
