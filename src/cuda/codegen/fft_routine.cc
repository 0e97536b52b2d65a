// A Fourier transform as launches. What numerics/fft_steps.h does around its passes happens here as they read and
// write.
#include "cuda/codegen/fft_kernel.h"
#include "cuda/codegen/routines.h"
#include "numerics/fft_plan.h"

namespace stretto::cuda {
namespace {

using Kind = Fft::Kind;
using Read = decltype(FftStep::read);
using Write = decltype(FftStep::write);

// What a transform along one dimension does to each line.
struct LineProgram {
  Kind kind = Kind::kFft;
  int64_t length = 0, complex_length = 0, pass_length = 0;
  double scale = 1;  // of an inverse
  std::vector<FftStep> passes;
  Literal table;
  int64_t untangling = 0, chirp = 0, filter = 0;  // where they start in the table

  bool is_paired() const { return complex_length != length; }
};

template <typename T>
LineProgram line_program(const FftStage& stage, ElementType type) {
  const FftPlan<T> plan(stage.kind, stage.length);
  LineProgram program{plan.kind, plan.length, plan.complex_length, plan.pass_length, 1 / static_cast<T>(plan.length)};
  std::vector<Complex<T>> table(1);  // never empty
  const auto append = [&](const std::vector<Complex<T>>& entries) {
    table.insert(table.end(), entries.begin(), entries.end());
    return std::ssize(table) - std::ssize(entries);
  };
  program.untangling = append(plan.untangling);
  program.chirp = append(plan.chirp);
  program.filter = append(plan.filter);
  for (const FftPass<T>& pass : plan.passes) {
    FftStep step{pass.radix, pass.rest, plan.pass_length / (pass.radix * pass.rest), {}, std::ssize(table)};
    for (const Complex<T>& root : pass.roots) step.roots.push_back({root.re, root.im});
    for (int64_t i = 0; i < (pass.radix - 1) * pass.rest; ++i)
      table.push_back({pass.twiddle_re[i], pass.twiddle_im[i]});
    program.passes.push_back(std::move(step));
  }
  if (program.passes.empty()) program.passes.emplace_back();
  program.table = Literal({type, {std::ssize(table)}}, table.data());
  return program;
}

Number entry(GpuEmitter& e, const Fetch& table, int64_t first, Value* index) {
  return table(e.CreateAdd(index, e.int64(first)));
}

Number with_zero_im(Value* condition, const Number& a) { return {a.re, choose(condition, a.re.constant(0), a.im)}; }

// The input of the forward complex transform.
Read first_read(const LineProgram& program) {
  return [kind = program.kind, length = program.length, half = program.complex_length, roots = program.untangling](
             GpuEmitter& e, const Fetch& table, const Fetch& line, Value* k) {
    if (kind != Kind::kIrfft) return kind == Kind::kIfft ? swapped(line(k)) : line(k);
    Value* is_first = e.CreateIsNull(k);
    Value* opposite = e.CreateSub(e.int64(half), k);
    if (half == length) {
      Value* is_given = e.is_below(k, (length + 1) / 2);
      const Number given = with_zero_im(is_first, line(e.CreateSelect(is_given, k, opposite)));
      return swapped(choose(is_given, given, conjugate(given)));
    }
    const Number own = with_zero_im(is_first, line(k)), mirrored = conjugate(with_zero_im(is_first, line(opposite)));
    const Number turned = times_minus_i(own - mirrored) * conjugate(entry(e, table, roots, k));
    return swapped((own + mirrored) - turned);
  };
}

// Its output.
Write last_write(const LineProgram& program) {
  return [kind = program.kind, kept = program.length / 2 + 1, scale = program.scale](
             GpuEmitter& e, const Fetch& /*table*/, const Put& line, Value* k, const Number& value) {
    if (kind == Kind::kRfft) return e.when(e.is_below(k, kept), [&] { line(k, value); });
    line(k, kind == Kind::kFft ? value : scaled(swapped(value), scale));
  };
}

FftStep untangling_step(const LineProgram& program) {
  const auto read = [half = program.complex_length, roots = program.untangling](GpuEmitter& e, const Fetch& table,
                                                                                const Fetch& line, Value* k) {
    Value* is_first = e.CreateIsNull(k);
    Value* is_end = e.CreateOr(is_first, e.CreateICmpEQ(k, e.int64(half)));
    Value* at = e.CreateSelect(is_end, e.int64(0), k);
    const Number own = line(at), mirrored = conjugate(line(e.CreateSelect(is_end, at, e.CreateSub(e.int64(half), k))));
    const Number turned = times_minus_i(own - mirrored) * entry(e, table, roots, at);
    const Number end = {choose(is_first, own.re + own.im, own.re - own.im), own.re.constant(0)};
    return choose(is_end, end, scaled((own + mirrored) + turned, 0.5));
  };
  return {.rest = program.complex_length + 1, .read = read};
}

// Bluestein's convolution: the passes run twice, between the steps' own first read and last write.
std::vector<FftStep> convolved(const LineProgram& program, std::vector<FftStep> steps) {
  const int64_t length = program.complex_length, chirp = program.chirp, filter = program.filter;
  std::vector<FftStep> back = program.passes;
  steps.front().read = [=, read = steps.front().read](GpuEmitter& e, const Fetch& table, const Fetch& line, Value* i) {
    Value* exists = e.is_below(i, length);
    Value* at = e.CreateSelect(exists, i, e.int64(0));
    const Number given = read(e, table, line, at);
    const Number value = given * entry(e, table, chirp, at);
    return choose(exists, value, filled(value, 0));
  };
  back.back().write = [=, write = steps.back().write](GpuEmitter& e, const Fetch& table, const Put& line, Value* i,
                                                      const Number& value) {
    e.when(e.is_below(i, length), [&] { write(e, table, line, i, swapped(value) * entry(e, table, chirp, i)); });
  };
  steps.back().write = [=](GpuEmitter& e, const Fetch& table, const Put& line, Value* i, const Number& value) {
    line(i, swapped(value * entry(e, table, filter, i)));
  };
  return joined(std::move(steps), back);
}

std::vector<FftStep> steps_of(const LineProgram& program) {
  std::vector<FftStep> steps = program.passes;
  steps.front().read = first_read(program);
  steps.back().write = last_write(program);
  if (program.pass_length != program.complex_length) steps = convolved(program, std::move(steps));
  if (program.kind == Kind::kRfft && program.is_paired()) steps.push_back(untangling_step(program));
  return steps;
}

// The steps of each kernel, for lines that are too long for one.
std::vector<std::vector<FftStep>> in_groups(const std::vector<FftStep>& steps) {
  std::vector<std::vector<FftStep>> groups;
  int64_t length = 1;
  for (const FftStep& step : steps) {
    if (step.sequences == 1 || length * step.radix > kMostStridedFftLength) {
      groups.emplace_back();
      length = 1;
    }
    groups.back().push_back(step);
    length *= step.radix;
  }
  return groups;
}

// Launches take turns with two temporaries.
FftArray next_temporary(FusionPlan& plan, const Shape& shape) {
  constexpr int kFirstTemporary = 2;
  const size_t turn = plan.launches.size() % 2;
  plan.temporary_bytes.resize(std::max(plan.temporary_bytes.size(), turn + 1));
  plan.temporary_bytes[turn] = std::max(plan.temporary_bytes[turn], shape.bytes());
  return {kFirstTemporary + static_cast<int>(turn), shape, {row_major_strides(shape.dims)}};
}

}  // namespace

FusionPlan plan_fft(const RoutineArrays& arrays) {
  const Instruction& operation = arrays.operation;
  const ElementType type = complex_type(part_type(operation.shape.type));
  const std::vector<FftStage> stages = fft_stages(operation.get<Fft>(), operation.shape.rank());
  FusionPlan plan;
  FftArray source{0, operation.operands[0]->shape, arrays.strides[0]};
  for (const FftStage& stage : stages) {
    const LineProgram program =
        type == ElementType::kC64 ? line_program<float>(stage, type) : line_program<double>(stage, type);
    const bool is_contiguous = product(std::span(source.shape.dims).subspan(stage.dim + 1)) == 1;
    const bool fits = program.pass_length <= (is_contiguous ? fft_tile_capacity(type) : kMostStridedFftLength);
    const std::vector<FftStep> steps = steps_of(program);
    const auto groups = fits ? std::vector<std::vector<FftStep>>{steps} : in_groups(steps);
    source.is_paired = stage.kind == Kind::kRfft && program.is_paired();
    for (const std::vector<FftStep>& group : groups) {
      const bool ends_stage = &group == &groups.back();
      const int64_t result_length = stage.kind == Kind::kRfft ? stage.length / 2 + 1 : stage.length;
      Shape shape = source.shape.with_type(type);
      shape.dims[stage.dim] = ends_stage ? result_length : program.pass_length;
      const FftArray target =
          ends_stage && &stage == &stages.back()
              ? FftArray{1, operation.shape, arrays.strides[1], stage.kind == Kind::kIrfft && program.is_paired()}
              : next_temporary(plan, shape);
      plan.launches.push_back(fft_kernel(group, fits, stage.dim, source, target, program.table));
      source = target;
    }
  }
  return plan;
}

}  // namespace stretto::cuda
