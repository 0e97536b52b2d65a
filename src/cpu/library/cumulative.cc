#include "cpu/library/cumulative.h"

#include <cstring>

#include "cpu/library/batch.h"
#include "cpu/library/kernels/scan_block.h"
#include "numerics/sum_order.h"

namespace stretto::cpu {
namespace {

constexpr int64_t kMostLineBytes = 4096;  // of the lines that are scanned together, for one term
constexpr int64_t kLeastLines = 16;       // fewer may leave lanes idle

// The cumulative of the blocks' totals, for some lines. As that is in blocks too, there are levels.
class Carries {
 public:
  static constexpr int kLevels = 6;
  static int64_t scratch_bytes(int64_t line_bytes) { return (2 * kLevels + 1) * round_up(line_bytes, 64); }

  Carries(const ScanKernels& kernels, std::byte* scratch, int64_t lines, int64_t element_bytes)
      : kernels_(kernels), scratch_(scratch), lines_(lines), line_bytes_(round_up(lines * element_bytes, 64)) {
    kernels_.fill_with_identity(carry(0), lines_);
  }

  const std::byte* current() const { return carry(0); }

  void add_block(const std::byte* totals, int level = 0) {
    if (blocks_[level] == 0) kernels_.fill_with_identity(carry(level + 1), lines_);
    if (blocks_[level] % kCumulativeBlock == 0) kernels_.fill_with_identity(total(level), lines_);
    kernels_.combine(total(level), totals, total(level), lines_);
    kernels_.combine(carry(level + 1), total(level), carry(level), lines_);
    if (++blocks_[level] % kCumulativeBlock == 0) add_block(total(level), level + 1);
  }

 private:
  std::byte* carry(int level) const { return scratch_ + 2 * level * line_bytes_; }
  std::byte* total(int level) const { return carry(level) + line_bytes_; }

  const ScanKernels& kernels_;
  std::byte* scratch_;
  int64_t lines_, line_bytes_;
  int64_t blocks_[kLevels] = {};
};

// Lines are shared out among lanes and threads. Where they are too few, their blocks are: a stretch that fits in
// cache is read once for its blocks' totals, and again to be scanned.
class CumulativeRoutine final : public Routine {
 public:
  CumulativeRoutine(const Instruction& instruction, const std::vector<View>& arrays, const Machine& machine)
      : kernels_(STRETTO_FOR_ISA(machine.isa, scan_kernels)(*tree_combiner(instruction.body()), arrays[0].type)),
        element_bytes_(byte_width(arrays[0].type)) {
    const auto [dim, reverse] = instruction.get<Cumulative>();
    terms_ = arrays[0].dims[dim];
    reverse_ = reverse;
    batch_ = Batch(arrays, other_dims(std::ssize(arrays[0].dims), {dim}));
    const Batch::Axis lines = batch_.take_densest(1);
    lines_ = lines.size;
    from_steps_ = {(reverse ? -1 : 1) * step_of(arrays[0], dim), lines.steps[0]};
    to_steps_ = {(reverse ? -1 : 1) * step_of(arrays[1], dim), lines.steps[1]};
    plan(machine);
  }

  int64_t scratch_bytes() const override { return split_.workers() * worker_bytes_; }

  void run(void* const* arrays, std::byte* scratch, ThreadPool& pool) const override {
    split_.run(pool, [&](int64_t begin, int64_t end, int worker) {
      std::byte* own = scratch + worker * worker_bytes_;
      for (int64_t item = begin; item < end; ++item) {
        const ScanBlock whole = group(arrays, item);
        Carries carries(kernels_, own, whole.lines, element_bytes_);
        int64_t block = 0;
        for (; stretch_blocks_ > 0 && (block + stretch_blocks_) * kCumulativeBlock <= terms_;
             block += stretch_blocks_) {
          scan_stretch(from_block(whole, block), carries, own, pool);
        }
        scan_in_order(from_block(whole, block), carries, own + totals_offset_);
      }
    });
  }

 private:
  void plan(const Machine& machine) {
    const bool terms_are_denser = lines_ == 1 || std::abs(to_steps_.term) < to_steps_.line;
    const int64_t groups_wanted = ceil_div(machine.threads, batch_.count());
    if (terms_are_denser) {
      group_lines_ = round_up(ceil_div(1024, terms_), kLeastLines);
    } else {
      const int64_t groups = round_up(ceil_div(lines_ * element_bytes_, kMostLineBytes), groups_wanted);
      group_lines_ = round_up(ceil_div(lines_, groups), 4 * kLeastLines);
    }
    group_lines_ = std::min(group_lines_, lines_);
    const int64_t blocks = terms_ / kCumulativeBlock;
    const bool is_narrow = lines_ * element_bytes_ < machine.vector_bytes();
    const bool idles_threads = 2 * batch_.count() * ceil_div(lines_, group_lines_) <= machine.threads;
    const double term_nanoseconds = 0.08 * static_cast<double>(element_bytes_ * group_lines_);
    if (blocks >= kLeastLines && (is_narrow || (idles_threads && blocks >= 4 * kLeastLines))) {
      const int threads = idles_threads ? machine.threads : 1;
      const int64_t fitting = threads * machine.l2_bytes / 4 / (kCumulativeBlock * group_lines_ * element_bytes_);
      const int64_t stretches = ceil_div(blocks, std::max<int64_t>(fitting, 4 * kLeastLines));
      stretch_blocks_ = blocks / stretches;
      blocks_are_lanes_ = is_narrow || terms_are_denser;
      const int64_t unit = blocks_are_lanes_ ? kLeastLines : 1;
      stretch_split_ = Split(ceil_div(stretch_blocks_, unit),
                             term_nanoseconds * static_cast<double>(unit * kCumulativeBlock), threads);
    }
    groups_ = ceil_div(lines_, group_lines_);
    split_ = Split(batch_.count() * groups_, 20 + term_nanoseconds * static_cast<double>(terms_),
                   stretch_split_.workers() > 1 ? 1 : machine.threads);

    ScratchLayout layout;
    const int64_t line_bytes = group_lines_ * element_bytes_;
    layout.add(Carries::scratch_bytes(line_bytes));
    totals_offset_ = layout.add((stretch_blocks_ + 1) * line_bytes);
    carries_offset_ = layout.add(stretch_blocks_ * line_bytes);
    worker_bytes_ = layout.bytes();
  }

  // All of the terms of some lines.
  ScanBlock group(void* const* arrays, int64_t item) const {
    const int64_t line = item % groups_ * group_lines_;
    const int64_t first = reverse_ ? 1 - terms_ : 0;
    return {terms_,
            std::min(group_lines_, lines_ - line),
            batch_.address(arrays, 0, item / groups_) + line * from_steps_.line + first * from_steps_.term,
            from_steps_,
            batch_.address(arrays, 1, item / groups_) + line * to_steps_.line + first * to_steps_.term,
            to_steps_};
  }

  static ScanBlock from_block(ScanBlock all, int64_t block) {
    all.terms -= block * kCumulativeBlock;
    all.from += block * kCumulativeBlock * all.from_steps.term;
    if (all.to != nullptr) all.to += block * kCumulativeBlock * all.to_steps.term;
    return all;
  }

  void scan_in_order(ScanBlock rest, Carries& carries, std::byte* totals) const {
    rest.carries = carries.current();
    rest.totals = totals;
    for (; rest.terms > 0; rest = from_block(rest, 1)) {
      ScanBlock block = rest;
      block.terms = std::min(rest.terms, kCumulativeBlock);
      kernels_.scan(block);
      if (rest.terms > kCumulativeBlock) carries.add_block(totals);
    }
  }

  // Blocks [begin, end) of a stretch. Totals and carries lie by line and then block if blocks are the lanes.
  void scan_blocks(const ScanBlock& stretch, int64_t begin, int64_t end) const {
    for (int64_t i = 0; i < (blocks_are_lanes_ ? stretch.lines : end - begin); ++i) {
      ScanBlock part = from_block(stretch, blocks_are_lanes_ ? begin : begin + i);
      part.terms = kCumulativeBlock;
      const int64_t slot = blocks_are_lanes_ ? i * stretch_blocks_ + begin : (begin + i) * stretch.lines;
      part.carries += slot * element_bytes_;
      part.totals += slot * element_bytes_;
      if (blocks_are_lanes_) {
        part.lines = end - begin;
        part.from += i * from_steps_.line;
        if (part.to != nullptr) part.to += i * to_steps_.line;
        part.from_steps.line = kCumulativeBlock * from_steps_.term;
        part.to_steps.line = kCumulativeBlock * to_steps_.term;
      }
      kernels_.scan(part);
    }
  }

  void scan_stretch(ScanBlock stretch, Carries& carries, std::byte* scratch, ThreadPool& pool) const {
    const auto sweep = [&](std::byte* to) {
      stretch.to = to;
      const int64_t unit = blocks_are_lanes_ ? kLeastLines : 1;
      stretch_split_.run(pool, [&](int64_t begin, int64_t end, int /*worker*/) {
        scan_blocks(stretch, begin * unit, std::min(end * unit, stretch_blocks_));
      });
    };
    std::byte* const to = stretch.to;
    std::byte* const block_carries = scratch + carries_offset_;
    stretch.totals = scratch + totals_offset_;
    stretch.carries = block_carries;
    sweep(nullptr);
    std::byte* const gathered = stretch.totals + stretch_blocks_ * stretch.lines * element_bytes_;
    for (int64_t block = 0; block < stretch_blocks_; ++block) {
      for (int64_t line = 0; line < stretch.lines; ++line) {
        const int64_t slot = blocks_are_lanes_ ? line * stretch_blocks_ + block : block * stretch.lines + line;
        copy_element(carries.current() + line * element_bytes_, block_carries + slot * element_bytes_);
        copy_element(stretch.totals + slot * element_bytes_, gathered + line * element_bytes_);
      }
      carries.add_block(gathered);
    }
    sweep(to);
  }

  void copy_element(const std::byte* from, std::byte* to) const {
    element_bytes_ == 4 ? std::memcpy(to, from, 4) : std::memcpy(to, from, 8);
  }

  ScanKernels kernels_;
  int64_t element_bytes_;
  int64_t terms_ = 0;
  bool reverse_ = false;
  Batch batch_;
  int64_t lines_ = 0;
  ScanSteps from_steps_, to_steps_;

  int64_t group_lines_ = 0, groups_ = 0;
  Split split_;
  int64_t stretch_blocks_ = 0;
  bool blocks_are_lanes_ = false;
  Split stretch_split_;
  int64_t totals_offset_ = 0, carries_offset_ = 0, worker_bytes_ = 0;
};

}  // namespace

bool has_cumulative(const Instruction& instruction) {
  constexpr Opcode kCombiners[] = {Opcode::kAdd, Opcode::kMultiply, Opcode::kMaximum, Opcode::kMinimum};
  const std::optional<Opcode> combiner = tree_combiner(instruction.body());
  const ElementType type = instruction.shape.type;
  return combiner && contains(std::span(kCombiners), *combiner) && !is_complex(type) && bit_width(type) >= 32;
}

std::unique_ptr<Routine> make_cumulative(const Instruction& instruction, const std::vector<View>& arrays,
                                         const Machine& machine) {
  return std::make_unique<CumulativeRoutine>(instruction, arrays, machine);
}

}  // namespace stretto::cpu
