#include "cuda/codegen/product_tiling.h"

#include <numeric>

#include <fmt/core.h>

#include "cuda/codegen/size_knob.h"

namespace stretto::cuda {
namespace {

// Lines, then patch. Of two with the same lines, the second is for when the first needs too many registers.
constexpr Tiling kTensorTiles[] = {
    {{128, 256}, {64, 64}}, {{256, 128}, {64, 64}}, {{128, 128}, {64, 64}}, {{128, 128}, {64, 32}},
    {{256, 64}, {64, 64}},  {{128, 64}, {64, 32}},  {{64, 128}, {32, 64}},  {{64, 64}, {32, 32}},
    {{32, 64}, {16, 32}},   {{64, 32}, {32, 16}},   {{32, 32}, {16, 16}},   {{16, 64}, {16, 16}},
    {{64, 16}, {16, 16}},   {{16, 32}, {16, 16}},   {{32, 16}, {16, 16}},   {{16, 16}, {16, 16}},
};
constexpr Tiling kChainedTiles[] = {
    {{128, 128}, {8, 16}}, {{128, 128}, {8, 8}}, {{128, 64}, {8, 8}}, {{64, 128}, {8, 8}},
    {{64, 64}, {4, 8}},    {{128, 32}, {8, 4}},  {{32, 128}, {4, 8}}, {{32, 64}, {4, 4}},
    {{32, 32}, {2, 4}},    {{16, 16}, {2, 2}},   {{16, 128}, {4, 4}}, {{128, 16}, {4, 4}},
    {{4, 128}, {4, 1}},    {{128, 4}, {1, 4}},   {{1, 128}, {1, 1}},  {{128, 1}, {1, 1}},
};

constexpr int64_t kMostRegisters = 255, kRegisterFile = 65536, kMostResidentThreads = 1536;
constexpr int64_t kLeastStages = 2, kUsualStages = 4, kMostStages = 5;
constexpr int64_t kMostPartialSums = 1 << 24;

// The model counts cycles of one multiprocessor, at round figures that suit an A100 and an H100.
constexpr double kLaunchCycles = 4000, kMemoryLatency = 700, kBarrierCycles = 50;
constexpr double kCacheBytesPerCycle = 28;
constexpr double kSchedulers = 4;

// A thread's.
int64_t sum_registers(const MatrixProduct& product, const Tiling& tiling) {
  return tiling.lines[0] * tiling.lines[1] / tiling.threads(product) * byte_width(product.sum_type) / 4;
}

int64_t factor_registers(const MatrixProduct& product, const Tiling& tiling) {
  const int64_t lines = tiling.patch[0] + tiling.patch[1];
  return product.is_for_tensor_cores ? lines * kSliceBytes / 4 / kWarpThreads
                                     : lines * byte_width(product.sum_type) / 4;
}

// It errs high, so that what fits does not spill.
int64_t registers_of(const MatrixProduct& product, const Tiling& tiling) {
  // Factors are held for two slices, and in TF32 also once rounded.
  const bool rounds = product.is_for_tensor_cores && product.operand_type == ElementType::kF32;
  int64_t count = 32 + sum_registers(product, tiling) + (rounds ? 3 : 2) * factor_registers(product, tiling);
  for (int side : {0, 1}) {
    const Matrix& matrix = product.operands[side];
    const Panel panel(product, tiling, side);
    // The assembler works out the addresses of many copies at once.
    count += 2 * (panel.is_copied_async() ? std::max<int64_t>(panel.copies() - 8, 0) : panel.copies());
    const auto places = [&](const Axis& axis, const Dims& offsets) {
      return axis.is_linear() && matrix.edges.empty() ? 0 : std::ssize(offsets) * (1 + std::ssize(matrix.edges));
    };
    count += 2 * std::max(places(matrix.lines, panel.line_offsets), places(matrix.terms, panel.term_offsets)) *
             product.index_bits() / 32;
  }
  return count;
}

// Enough work between barriers, and enough bytes in flight where there is little work.
int64_t step_for(const MatrixProduct& product, Tiling tiling) {
  const int64_t longest = ceiling_of(product.tree.longest_leaf());
  if (!product.is_for_tensor_cores) {
    const int64_t sums = sum_registers(product, tiling);
    return std::clamp<int64_t>(longest, 2, sums >= 128 ? 8 : sums >= 8 ? 16 : 32);
  }
  const int64_t slice = kSliceBytes / byte_width(product.operand_type);
  tiling.step = 2 * slice;
  if (!Panel(product, tiling, 0).is_copied_async() || !Panel(product, tiling, 1).is_copied_async()) return tiling.step;
  return std::clamp(longest, 2 * slice, (tiling.lines[0] + tiling.lines[1] <= 80 ? 8 : 4) * slice);
}

// Of the pipe through which all loads pass, for a warp that fetches runs of so many bytes.
double cycles_of_fetch(int64_t distance, int64_t run_bytes, int64_t threads_along) {
  if (distance > 1) return kWarpThreads / 2.0;
  const double bytes = 1.0 * kWarpThreads * run_bytes;
  return std::max({2.0, bytes / kCacheBytesPerCycle, 1.0 * kWarpThreads / threads_along});
}

// One step of one block, if the multiprocessor has nothing else to wait for.
double step_cycles(const MatrixProduct& product, const Tiling& tiling) {
  const double warps = 1.0 * tiling.threads(product) / kWarpThreads, bytes = byte_width(product.operand_type);
  const double products = 1.0 * tiling.lines[0] * tiling.lines[1] * tiling.step;
  const double lines_read = warps * tiling.step * (tiling.patch[0] + tiling.patch[1]);
  const double arithmetic = products / (product.is_for_tensor_cores ? 2048 / bytes : bytes == 4 ? 128 : 32);
  double shared = product.is_for_tensor_cores ? lines_read * bytes / kBankBytes : lines_read * bytes / 6;
  double issue = product.is_for_tensor_cores ? arithmetic / 4 : arithmetic + lines_read / 3 / kSchedulers;
  double fetch = 0;
  for (int side : {0, 1}) {
    const Matrix& matrix = product.operands[side];
    const Panel panel(product, tiling, side);
    const double copies = warps * panel.copies(), used = std::min(1.0 * product.lines[side] / tiling.lines[side], 1.0);
    const int64_t distance = (panel.fetches_terms ? matrix.terms : matrix.lines).distance();
    fetch += used * copies * cycles_of_fetch(distance, panel.run * panel.element_bytes, panel.threads_along);
    shared += 1.0 * panel.bytes / kBankBytes;
    issue += copies * ((matrix.edges.empty() ? 3 : 10) + (panel.is_copied_async() ? 0 : 4)) / kSchedulers;
  }
  return std::max({arithmetic, shared, issue, fetch}) + 0.15 * (shared + fetch);
}

double tiled_cycles(const MatrixProduct& product, const Tiling& tiling, const Target& target, int64_t epilogue_cost) {
  const int64_t threads = tiling.threads(product);
  const int64_t resident = std::max<int64_t>(
      std::min({target.shared_bytes / shared_bytes_of(product, tiling), kMostResidentThreads / threads,
                kRegisterFile / threads / registers_of(product, tiling)}),
      1);
  const int64_t blocks = ceil_div(tiling.blocks(product), target.multiprocessors);
  const double leaves = 1.0 * product.tree.leaves() / tiling.parts;
  const double steps = leaves * ceil_div(product.tree.longest_leaf(), tiling.step), busy = step_cycles(product, tiling);
  const double result_cycles =
      byte_width(product.sum_type) / kCacheBytesPerCycle + epilogue_cost / (kSchedulers * kWarpThreads);
  const double stores = result_cycles * tiling.lines[0] * tiling.lines[1];
  // One block's epilogue can run while another keeps the tensor cores busy.
  const double hidden = resident > 1 && product.is_for_tensor_cores ? std::min(steps * busy, stores) / 2 : 0;
  // Alone, a block keeps a scheduler busy only if it has two warps for it.
  const double idleness = std::max(kSchedulers * kWarpThreads / threads, 1.0) * (threads < 256 ? 1.2 : 1);
  const double step_alone =
      std::max(idleness * busy + kBarrierCycles, kMemoryLatency / std::max(tiling.stages - 1, 1L));
  return std::max(blocks * (steps * busy + stores - hidden),
                  ceil_div(blocks, resident) * (steps * step_alone + (leaves + 1) * kMemoryLatency + stores));
}

double direct_cycles(const MatrixProduct& product, const Tiling& tiling, const Target& target, int64_t epilogue_cost) {
  constexpr double kTermsInFlight = 16;
  const int64_t warps = ceil_div(ceil_div(product.results() * tiling.parts, kWarpThreads), target.multiprocessors);
  const double terms = 1.0 * product.tree.terms / tiling.parts;
  double cycles = 0;
  for (int side : {0, 1}) {
    // Threads that share a line, or have adjacent ones, share a load. Others each walk along their own.
    const Matrix& matrix = product.operands[side];
    const bool is_adjacent = matrix.lines.distance() == 1 || matrix.batches.distance() == 1;
    const int64_t sharers = std::min<int64_t>(product.lines[1 - side], kWarpThreads);
    cycles += 1.5 + (is_adjacent ? 0 : 1.0 * kWarpThreads / sharers / direct_run(product, side));
  }
  return std::max(warps * (terms * cycles + epilogue_cost / kSchedulers),
                  (1 + terms / kTermsInFlight) * kMemoryLatency);
}

class Chooser {
 public:
  Chooser(const MatrixProduct& product, int64_t epilogue_cost, const Target& target)
      : product_(product), epilogue_cost_(epilogue_cost), target_(target) {}

  double cycles(const Tiling& tiling) const {
    const double partial_bytes = 2.0 * tiling.parts * product_.results() * byte_width(product_.sum_type);
    const double finishing = 1.0 * product_.results() * epilogue_cost_ / (kSchedulers * kWarpThreads);
    const double joining = kLaunchCycles + (partial_bytes / kCacheBytesPerCycle + finishing) / target_.multiprocessors;
    return kLaunchCycles + (tiling.parts > 1 ? joining : 0) +
           (tiling.is_direct() ? direct_cycles : tiled_cycles)(product_, tiling, target_,
                                                               tiling.parts > 1 ? 0 : epilogue_cost_);
  }

  // Of equals, the first.
  Tiling best(const std::vector<Tiling>& options) const {
    return std::ranges::min(options, {}, [&](const Tiling& tiling) { return cycles(tiling); });
  }

  std::vector<Tiling> splits(Tiling tiling) const {
    std::vector<Tiling> options;
    for (tiling.parts = 1; tiling.parts <= product_.tree.leaves(); tiling.parts *= 2) {
      if (tiling.parts == 1 || tiling.parts * product_.results() <= kMostPartialSums) options.push_back(tiling);
    }
    return options;
  }

  // The deepest first. More stages than a leaf has steps would stay empty.
  std::vector<Tiling> depths(Tiling tiling, int64_t most) const {
    std::vector<Tiling> options;
    if (tiling.is_direct()) return options;
    const int64_t steps = ceil_div(product_.tree.longest_leaf(), tiling.step);
    for (tiling.stages = std::min(most, steps); tiling.stages >= std::min(kLeastStages, steps); --tiling.stages) {
      if (shared_bytes_of(product_, tiling) <= target_.shared_bytes) options.push_back(tiling);
    }
    return options;
  }

  // Each at its best. There is always one: a single warp on tensor cores, or else no tile.
  std::vector<Tiling> tiles() const {
    std::vector<Tiling> options;
    const bool is_tensor = product_.is_for_tensor_cores;
    if (!is_tensor || !is_float(product_.sum_type)) options.push_back(best(splits({})));
    if (!is_tensor && product_.operand_type != product_.sum_type) return options;
    for (Tiling tiling : is_tensor ? std::span(kTensorTiles) : std::span(kChainedTiles)) {
      const auto overhangs = [&](int side) {
        return tiling.lines[side] > std::max<int64_t>(ceiling_of(product_.lines[side]), is_tensor ? 16 : 32);
      };
      const auto is_thin = [&](int side) { return tiling.lines[side] < 16 && product_.lines[side] > 16; };
      if (overhangs(0) || overhangs(1) || is_thin(0) || is_thin(1)) continue;
      if (!options.empty() && options.back().lines == tiling.lines) continue;
      tiling.step = step_for(product_, tiling);
      std::vector<Tiling> forms = depths(tiling, kUsualStages);
      // Two stages leave a copy too little time.
      if (forms.size() > 1 && forms.back().stages == kLeastStages) forms.pop_back();
      const bool is_last_resort = is_tensor && tiling.threads(product_) == kWarpThreads;
      if (forms.empty() || (registers_of(product_, tiling) > kMostRegisters && !is_last_resort)) continue;
      for (Tiling& form : forms) form = best(splits(form));
      options.push_back(best(forms));
    }
    return options;
  }

  template <typename List, typename Label>
  Tiling choose(const Knobs& knobs, const char* name, const Tiling& usual, const List& list, const Label& label) const {
    const auto options = [&] {
      std::vector<Option<Tiling>> priced;
      for (const Tiling& tiling : list()) priced.push_back({tiling, cycles(tiling) / cycles(usual)});
      return priced;
    };
    return knobs.choose(name, usual, options, label);
  }

 private:
  const MatrixProduct& product_;
  const int64_t epilogue_cost_;
  const Target& target_;
};

}  // namespace

Panel::Panel(const MatrixProduct& product, const Tiling& tiling, int side)
    : element_bytes(byte_width(product.operand_type)), fetches_terms(product.operands[side].has_adjacent_terms()) {
  const Matrix& matrix = product.operands[side];
  const int64_t lines = tiling.lines[side], threads = tiling.threads(product);
  // ldmatrix cannot transpose bytes. A chain takes one term of many lines at a time.
  has_adjacent_terms = product.is_for_tensor_cores && (fetches_terms || element_bytes == 1);
  const bool transposes = has_adjacent_terms != fetches_terms;
  pitch = (has_adjacent_terms ? tiling.step : lines) * element_bytes;
  if (product.is_for_tensor_cores) {
    swizzled_bytes = element_bytes == 4 && !has_adjacent_terms ? 32 : 16;
  } else if (transposes && lines >= 8) {
    pitch += kArrayAlignment;
  }
  bytes = round_up(pitch * (has_adjacent_terms ? lines : tiling.step), kBankBytes);

  const int64_t along = fetches_terms ? tiling.step : lines, across = fetches_terms ? lines : tiling.step;
  if (!transposes)
    run =
        matrix.run_along(fetches_terms ? matrix.terms : matrix.lines, std::min(kArrayAlignment / element_bytes, along));
  if (!is_copied_async()) run = 1;
  // Eight terms of four lines make whole sectors in global memory, and fall in different banks.
  threads_along = std::min(along / run, transposes && fetches_terms && lines > 1 ? 8 : threads);
  threads_across = std::min(threads / threads_along, across);
  for (int64_t at = 0; at < along; at += threads_along * run)
    (fetches_terms ? term_offsets : line_offsets).push_back(at);
  for (int64_t at = 0; at < across; at += threads_across) (fetches_terms ? line_offsets : term_offsets).push_back(at);
}

int64_t direct_run(const MatrixProduct& product, int side) {
  const Matrix& matrix = product.operands[side];
  const int64_t bytes = byte_width(product.operand_type);
  if (bytes < 4 || !product.tree.has_equal_leaves()) return 1;
  return matrix.run_along(matrix.terms, std::gcd(kArrayAlignment / bytes, product.tree.longest_leaf()));
}

int64_t shared_bytes_of(const MatrixProduct& product, const Tiling& tiling) {
  const auto [rows, columns] = tiling.lines;
  const int64_t sums = (rows * columns + std::max(rows, columns) * kMostSumPadding) * byte_width(product.sum_type);
  return std::max(sums, tiling.stages * (Panel(product, tiling, 0).bytes + Panel(product, tiling, 1).bytes));
}

Tiling choose_tiling(const MatrixProduct& product, int64_t epilogue_cost, const Target& target, const Knobs& knobs) {
  const Chooser chooser(product, epilogue_cost, target);
  std::vector<Tiling> tiles = chooser.tiles();
  Tiling tiling = chooser.choose(
      knobs, "tile", chooser.best(tiles), [&] { return tiles; },
      [](const Tiling& it) { return it.is_direct() ? "none" : fmt::format("{}x{}", it.lines[0], it.lines[1]); });
  tiling = chooser.choose(
      knobs, "split", tiling, [&] { return chooser.splits(tiling); },
      [](const Tiling& it) { return std::to_string(it.parts); });
  return chooser.choose(
      knobs, "stages", tiling, [&] { return chooser.depths(tiling, kMostStages); },
      [](const Tiling& it) { return std::to_string(it.stages); });
}

}  // namespace stretto::cuda
