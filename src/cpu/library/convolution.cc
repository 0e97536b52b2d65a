#include "cpu/library/convolution.h"

#include <numeric>

#include "base/error.h"
#include "cpu/library/batch.h"
#include "cpu/library/convolution_padding.h"
#include "cpu/library/copy.h"
#include "cpu/library/dot_blocks.h"
#include "cpu/library/dot_knobs.h"
#include "numerics/sum_order.h"

namespace stretto::cpu {
namespace {

int64_t group_count(const Convolution& convolution) { return convolution.feature_groups * convolution.batch_groups; }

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
    const int64_t groups = group_count(dims);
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
  WholeConvolution(const Convolution& convolution, const std::vector<View>& arrays, const Machine& machine,
                   const Knobs& knobs) {
    Lowering lowering = Lowerer(convolution, arrays).lower();
    padding_ = std::move(lowering.padding);
    for (const Contraction& contraction : lowering.contractions) {
      const DotChoice choice = choose_dot(contraction, arrays[0].type, machine);
      contractions_.push_back(
          make_contraction(contraction, adjust_dot(contraction, arrays[0].type, choice, machine, knobs), machine));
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

// The dimensions of the input, the kernel and the result that hold the groups.
Dims group_dims(const Convolution& convolution) {
  return {convolution.batch_groups > 1 ? convolution.input_batch : convolution.input_feature,
          convolution.kernel_output_feature, convolution.output_feature};
}

// Dense, with `dim` last in memory and the others in their old order.
View with_innermost(View view, int64_t dim) {
  Dims order = other_dims(std::ssize(view.dims), {dim});
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return view.strides[a] > view.strides[b]; });
  order.push_back(dim);
  view.strides = pick(row_major_strides(pick(view.dims, order)), inverse_permutation(order));
  return view;
}

// Works on copies of the arrays whose groups are adjacent, so that a vector can hold one sum of each of several groups.
class ConvolutionAcrossGroups final : public Routine {
 public:
  ConvolutionAcrossGroups(const Convolution& convolution, std::vector<View> arrays, const Machine& machine,
                          const Knobs& knobs) {
    constexpr double kCyclesPerTransposed = 0.5;
    for (int i = 0; i < 3; ++i) {
      const int64_t dim = group_dims(convolution)[i];
      if (arrays[i].strides[dim] == 1) continue;
      const View copied = with_innermost(arrays[i], dim);
      copies_[i] = i < 2 ? make_copy(arrays[i], copied, machine) : make_copy(copied, arrays[i], machine);
      places_[i] = scratch_.add(product(copied.dims) * byte_width(copied.type));
      cycles_ += kCyclesPerTransposed * static_cast<double>(product(copied.dims));
      arrays[i] = copied;
    }
    whole_ = std::make_unique<WholeConvolution>(convolution, arrays, machine, knobs);
    cycles_ += whole_->cycles();
  }

  double cycles() const { return cycles_; }
  int64_t scratch_bytes() const override { return scratch_.bytes() + whole_->scratch_bytes(); }

  void run(void* const* arrays, std::byte* scratch, ThreadPool& pool) const override {
    void* copied[3];
    for (int i = 0; i < 3; ++i) copied[i] = copies_[i] ? scratch + places_[i] : arrays[i];
    const auto copy = [&](int i, void* from, void* to) {
      void* const from_and_to[] = {from, to};
      if (copies_[i]) copies_[i]->run(from_and_to, nullptr, pool);
    };
    copy(0, arrays[0], copied[0]);
    copy(1, arrays[1], copied[1]);
    whole_->run(copied, scratch + scratch_.bytes(), pool);
    copy(2, copied[2], arrays[2]);
  }

 private:
  std::unique_ptr<Routine> copies_[3];
  int64_t places_[3] = {};
  ScratchLayout scratch_;
  std::unique_ptr<WholeConvolution> whole_;
  double cycles_ = 0;
};

// Each task copies and convolves a few images or groups, which then stay in its cache and need little scratch.
template <typename Part>
class ConvolutionInParts final : public Routine {
 public:
  // Cuts each array along its entry in `dims`, or not at all where that is -1.
  ConvolutionInParts(const Convolution& convolution, std::vector<View> arrays, const Dims& dims, int64_t parts,
                     Machine machine, const Knobs& knobs)
      : parts_(parts), workers_(std::exchange(machine.threads, 1)) {
    for (int i = 0; i < 3; ++i) {
      if (dims[i] < 0) continue;
      arrays[i].dims[dims[i]] /= parts;
      steps_[i] = arrays[i].dims[dims[i]] * step_of(arrays[i], dims[i]);
    }
    part_ = std::make_unique<Part>(convolution, arrays, machine, knobs);
  }

  int64_t scratch_bytes() const override { return workers_ * part_->scratch_bytes(); }

  void run(void* const* arrays, std::byte* scratch, ThreadPool& pool) const override {
    const auto convolve = [&](int64_t task, int worker) {
      void* part[3];
      for (int i = 0; i < 3; ++i) part[i] = static_cast<std::byte*>(arrays[i]) + task * steps_[i];
      part_->run(part, scratch + worker * part_->scratch_bytes(), pool);
    };
    if (workers_ > 1) return pool.parallel_for(parts_, convolve);
    for (int64_t task = 0; task < parts_; ++task) convolve(task, 0);
  }

 private:
  int64_t parts_, workers_;
  int64_t steps_[3] = {};
  std::unique_ptr<Part> part_;
};

bool keeps_threads_busy(int64_t tasks, const Machine& machine) {
  return tasks % machine.threads == 0 || tasks >= 8 * machine.threads;
}

// How the work is cut up before each part becomes contractions.
struct Cut {
  bool across_groups = false;
  int64_t each = 0;  // the groups or else the images that a task takes; 0 for no such tasks

  bool operator==(const Cut&) const = default;
};

// Whole vectors of them, the fewest first.
Dims groups_per_task(const Convolution& convolution, const View& result, const Machine& machine) {
  const int64_t groups = group_count(convolution);
  const int64_t lanes = machine.vector_bytes() / byte_width(result.type);
  Dims counts;
  for (int64_t count = lanes; count < groups && count <= 4 * lanes; count += lanes) {
    if (groups % count == 0 && keeps_threads_busy(groups / count, machine)) counts.push_back(count);
  }
  return counts;
}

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
    if (images % count == 0 && keeps_threads_busy(images / count, machine)) return count;
  }
  return 0;
}

Cut usual_cut(const Convolution& convolution, const std::vector<View>& arrays, const WholeConvolution& whole,
              const Machine& machine) {
  const auto fills_threads = [&](double cycles) { return useful_threads(cycles, machine) == machine.threads; };
  if (group_count(convolution) > 1) {
    const double cycles = ConvolutionAcrossGroups(convolution, arrays, machine, {}).cycles();
    const Dims counts = groups_per_task(convolution, arrays[2], machine);
    if (cycles < whole.cycles()) return {true, fills_threads(cycles) && !counts.empty() ? counts[0] : 0};
  }
  const bool is_large = whole.padded_bytes() > machine.l2_bytes / 4 && fills_threads(whole.cycles());
  return {false, is_large ? images_per_task(convolution, arrays, machine) : 0};
}

std::vector<Option<Cut>> other_cuts(const Convolution& convolution, const View& result, const Machine& machine) {
  constexpr int64_t kMostImages = 16;
  std::vector<Option<Cut>> cuts = {{Cut{}}};
  if (group_count(convolution) > 1) cuts.push_back({{true, 0}});
  for (int64_t count : groups_per_task(convolution, result, machine)) cuts.push_back({{true, count}});
  const int64_t images = convolution.batch_groups > 1 ? 1 : result.dims[convolution.output_batch];
  for (int64_t count = 1; count < images && count <= kMostImages; ++count) {
    if (images % count == 0 && keeps_threads_busy(images / count, machine)) cuts.push_back({{false, count}});
  }
  return cuts;
}

std::string label_of(const Cut& cut) {
  if (cut.each > 0) return fmt::format("{}{}", cut.each, cut.across_groups ? "groups" : "images");
  return cut.across_groups ? "across_groups" : "whole";
}

}  // namespace

std::unique_ptr<Routine> make_convolution(const Instruction& instruction, const std::vector<View>& arrays,
                                          const Machine& machine, const Knobs& knobs) {
  Convolution convolution = instruction.get<Convolution>();
  auto whole = std::make_unique<WholeConvolution>(convolution, arrays, machine, Knobs());
  const Cut cut = knobs.choose(
      "cut", usual_cut(convolution, arrays, *whole, machine),
      [&] { return other_cuts(convolution, arrays[2], machine); }, label_of);
  if (cut == Cut{} && knobs.are_all_default()) return whole;
  if (cut == Cut{}) return std::make_unique<WholeConvolution>(convolution, arrays, machine, knobs);
  if (cut.each == 0) return std::make_unique<ConvolutionAcrossGroups>(convolution, arrays, machine, knobs);
  if (cut.across_groups) {
    const int64_t parts = group_count(convolution) / cut.each;
    (convolution.batch_groups > 1 ? convolution.batch_groups : convolution.feature_groups) = cut.each;
    return std::make_unique<ConvolutionInParts<ConvolutionAcrossGroups>>(convolution, arrays, group_dims(convolution),
                                                                         parts, machine, knobs);
  }
  const Dims image_dims = {convolution.input_batch, -1, convolution.output_batch};
  const int64_t parts = arrays[2].dims[convolution.output_batch] / cut.each;
  return std::make_unique<ConvolutionInParts<WholeConvolution>>(convolution, arrays, image_dims, parts, machine, knobs);
}

}  // namespace stretto::cpu
