#include "cpu/library/dot_choice.h"

#include <bit>
#include <cstdlib>

#include "base/error.h"
#include "numerics/sum_order.h"

namespace stretto::cpu {
namespace {

// A core is taken to start two multiply-adds and two vector loads a cycle.
constexpr double kFmaLatency = 4;
constexpr double kL2BytesPerCycle = 24;
constexpr double kMemoryBytesPerCycle = 12;
constexpr double kStreamCycles = 40;
constexpr double kBlockCycles = 60;
constexpr double kCyclesWorthAThread = 6000;
// Cores differ in speed, and the quick ones wait for the last task. A long product gets more tasks to keep that short.
constexpr double kLongestTaskCycles = 4e6;
// Subtrees that are summed apart are written out, and then read by another core.
constexpr double kJoinCycles = 1000;
constexpr double kCyclesPerHeldSum = 2;
// Terms further apart than this defeat the prefetchers and crowd into few of a cache's sets.
constexpr int64_t kNearBytes = 256;
constexpr int64_t kPageBytes = 4096;
constexpr int64_t kMostBlockRows = 1024;
constexpr int64_t kMostUnpackedVectors = 1024;

double real(int64_t count) { return static_cast<double>(count); }

// The size, a multiple of `unit`, that cuts `total` into about `parts` equal ones.
int64_t part_size(int64_t total, int64_t parts, int64_t unit) {
  return std::min(total, round_up(ceil_div(total, parts), unit));
}

class CostModel {
 public:
  CostModel(const Contraction& contraction, const Arrangement& arrangement, const Microkernels& kernels,
            const Machine& machine)
      : batches(elements_of(arrangement.batches)),
        rows(elements_of(arrangement.rows)),
        vectors(arrangement.vectors()),
        terms(contraction.leaf_bounds.back()),
        leaves(static_cast<int64_t>(contraction.leaf_bounds.size()) - 1),
        arrangement_(arrangement),
        kernels_(kernels),
        machine_(machine),
        leaf_terms_(std::max<int64_t>(1, ceil_div(terms, leaves))) {}

  const int64_t batches, rows, vectors, terms, leaves;

  void fit_blocks_to_cache(DotTiling& tiling) const {
    const int64_t vector_bytes = arrangement_.lanes * kernels_.result_bytes;
    const bool reuses_right = tiling.pack_right || (rows > tiling.tile_rows && !is_lanewise(tiling.form));
    const int64_t in_cache = machine_.l2_bytes / 2 / (vector_bytes * leaf_terms_ << tiling.tile_depth);
    const int64_t unit = tiling.tile_vectors;
    int64_t widest = reuses_right ? std::min<int64_t>(in_cache, kMostPackedVectors) : kMostUnpackedVectors;
    // Finishing one tile's leaves before the next tile's reads each lane from end to end.
    if (is_transposed(tiling.form) && leaves > 1) widest = unit;
    tiling.block_vectors = part_size(vectors, ceil_div(vectors, std::max(unit, widest / unit * unit)), unit);

    // Sums that wait for later leaves, or to be scattered, should not push the right out of the cache too often.
    const bool holds_sums = leaves > 1 || !arrangement_.has_whole_vectors(&Axis::result);
    const int64_t held_rows = std::max<int64_t>(1, machine_.l2_bytes / (tiling.block_vectors * vector_bytes));
    const int64_t tallest = holds_sums ? std::min(held_rows, kMostBlockRows) : 4 * kMostBlockRows;
    tiling.block_rows = part_size(rows, ceil_div(rows, tallest), tiling.tile_rows);
  }

  int64_t blocks(const DotTiling& tiling) const {
    return batches * ceil_div(rows, tiling.block_rows) * ceil_div(vectors, tiling.block_vectors);
  }

  // For all of its terms.
  double block_cycles(const DotTiling& tiling) const {
    double per_term = packing_cycles(tiling) + striding_cycles(tiling);
    double per_leaf = kBlockCycles;
    for (const Patch& patch : Cover(tiling, kernels_, tiling.block_rows, tiling.block_vectors)) {
      const double tiles = real((patch.range.end_row - patch.range.first_row) / patch.rows) *
                           real((patch.range.end_vector - patch.range.first_vector) / patch.vectors);
      per_term += tiles * term_cycles(tiling, patch.rows, patch.vectors);
      per_leaf += tiles * (6 + 1.5 * patch.rows * patch.vectors);
    }
    const double outputs = real(tiling.block_rows * tiling.block_vectors * arrangement_.lanes);
    const double scattering = arrangement_.has_whole_vectors(&Axis::result) ? 0 : 1.5 * outputs;
    return per_term * real(terms) + per_leaf * real(leaves >> tiling.tile_depth) + scattering;
  }

  // The same, with the time to fetch its operands, which small blocks do more often.
  double fetched_block_cycles(const DotTiling& tiling) const {
    const double columns = real(tiling.block_vectors * arrangement_.lanes);
    const double block_rows = real(tiling.block_rows);
    const double read = (is_lanewise(tiling.form) ? block_rows * columns : block_rows + columns) * real(terms);
    const double bytes = read * kernels_.operand_bytes + block_rows * columns * kernels_.result_bytes;
    return block_cycles(tiling) + bytes / kMemoryBytesPerCycle;
  }

  double total_cycles(const DotTiling& tiling) const {
    const double share = real(rows) / real(tiling.block_rows) * real(vectors) / real(tiling.block_vectors);
    return real(batches) * share * block_cycles(tiling);
  }

 private:
  // Whether neighbouring terms of the left, those within a few steps, use different parts of memory.
  bool left_is_far() const {
    int64_t steps = 1;
    for (auto axis = arrangement_.terms.rbegin(); axis != arrangement_.terms.rend() && steps <= 64; ++axis) {
      if (std::abs(axis->left) * kernels_.operand_bytes <= kNearBytes) return false;
      steps *= axis->size;
    }
    return leaf_terms_ > 32;
  }

  int64_t right_term_bytes() const {
    return arrangement_.terms.empty() ? 0 : std::abs(arrangement_.terms.back().right) * kernels_.operand_bytes;
  }
  bool right_is_far() const {
    return right_term_bytes() > kNearBytes && leaf_terms_ * right_term_bytes() > machine_.l1_bytes;
  }

  // What one term of one tile loses to operands that are not packed.
  double unpacked_cycles(const DotTiling& tiling, int tile_rows) const {
    const bool right_has_gaps = right_term_bytes() > kernels_.panel_vectors * kernels_.vector_bytes;
    const double right = tiling.pack_right ? 0 : right_is_far() ? 0.9 : right_has_gaps ? 0.15 : 0;
    // Rows a whole number of pages apart share a set of the L1 cache, which has room for only a few.
    const bool rows_collide = tile_rows > 4 && arrangement_.rows.back().left * kernels_.operand_bytes % kPageBytes == 0;
    return right + (tiling.pack_left ? 0 : left_is_far() ? 1 : rows_collide ? 0.3 : 0);
  }

  // For one term of one tile.
  double term_cycles(const DotTiling& tiling, int tile_rows, int tile_vectors) const {
    const double sums = tile_rows * tile_vectors;
    const double latency = kFmaLatency / (1 << tiling.tile_depth);
    const double transposing = 0.3 * real(arrangement_.lanes) + 0.3;
    switch (tiling.form) {
      case TileForm::kTransposed:
        return std::max(latency, sums * transposing) + 0.1 * sums;
      case TileForm::kLanewiseTransposed:
        return std::max(latency, 2 * sums * transposing);
      case TileForm::kLanewise:
      case TileForm::kScalar:
        return std::max(latency, sums + 0.5);
      default:
        break;
    }
    const double loads = tile_rows + tile_vectors;
    const bool converts = tiling.form != TileForm::kWidened && kernels_.operand_bytes < kernels_.result_bytes;
    const double streaming = tile_vectors * kernels_.vector_bytes / kL2BytesPerCycle;
    const double busy = std::max({sums / 2, loads / 2, streaming}) + (converts ? 0.5 : 0.05) * loads + 0.1 * streaming;
    if (tiling.form == TileForm::kSweep) return 1.25 * busy + 0.25 * sums;
    return std::max(busy, latency + 0.01 * loads) + unpacked_cycles(tiling, tile_rows);
  }

  // For one term of one block: the wait for a right that tiles fetch in short pieces from beyond the L2 cache.
  double striding_cycles(const DotTiling& tiling) const {
    const int64_t bytes = batches * terms * vectors * arrangement_.lanes * kernels_.operand_bytes;
    const bool is_large = bytes > 2 * machine_.l2_bytes;
    // A sweep starts a new stream at each term, so it wants them long.
    if (is_large && tiling.form == TileForm::kSweep) return kStreamCycles;
    // Lanes a whole number of pages apart share a set of the L1 cache, which holds one vector's worth.
    const bool lanes_collide = arrangement_.run.right * kernels_.operand_bytes % kPageBytes == 0;
    // And memory delivers no more streams than that at full speed.
    const bool is_in_memory = bytes > 16 * machine_.l2_bytes;
    if (tiling.form == TileForm::kTransposed && tiling.tile_vectors > 1 &&
        (is_in_memory || (is_large && lanes_collide))) {
      return 2 * real(tiling.block_vectors);
    }
    const bool strides = tiling.form == TileForm::kOuter && !tiling.pack_right && right_is_far();
    return is_large && strides ? 5 * real(tiling.block_vectors) : 0;
  }

  // For one term of one block.
  double packing_cycles(const DotTiling& tiling) const {
    const double lanes = real(arrangement_.lanes);
    const auto per_vector = [&](bool copies, bool transposes) {
      return copies ? 2 : transposes ? 0.4 * lanes : 1.2 * lanes;
    };
    const auto ends_adjacent = [](const std::vector<Axis>& axes, int64_t Axis::* array) {
      return !axes.empty() && axes.back().*array == 1 && axes.back().size >= 4;
    };
    double cycles = 0;
    if (tiling.pack_right) {
      const double setup = (lanes + 10) / real(leaf_terms_);
      cycles += real(tiling.block_vectors) * (setup + per_vector(arrangement_.has_whole_vectors(&Axis::right),
                                                                 ends_adjacent(arrangement_.terms, &Axis::right)));
    }
    if (tiling.pack_left) {
      cycles +=
          real(tiling.block_rows) * real(ceil_div(leaf_terms_, arrangement_.lanes)) / real(leaf_terms_) *
          per_vector(ends_adjacent(arrangement_.terms, &Axis::left), ends_adjacent(arrangement_.rows, &Axis::left));
    }
    return cycles + (tiling.pack_left + tiling.pack_right) * kBlockCycles / real(leaf_terms_);
  }

  const Arrangement& arrangement_;
  const Microkernels& kernels_;
  const Machine& machine_;
  const int64_t leaf_terms_;
};

// Only plain outer products have a choice, and they must pack a right whose lanes are apart.
bool allows_packing(const DotTiling& tiling, const Arrangement& arrangement, const Microkernels& kernels) {
  const bool packs = tiling.pack_left || tiling.pack_right;
  if (tiling.form == TileForm::kWidened) return tiling.pack_left && tiling.pack_right;
  if (tiling.form != TileForm::kOuter) return !packs;
  if (packs && kernels.operand_bytes < kernels.result_bytes) return false;
  if (tiling.pack_left && arrangement.has_adjacent_terms(&Axis::left)) return false;
  return tiling.pack_right || arrangement.has_whole_vectors(&Axis::right);
}

// Adds the choices of packing and tile for a form and orientation.
void add_choices(const Contraction& contraction, DotTiling tiling, const Microkernels& kernels, const Machine& machine,
                 std::vector<DotChoice>& choices) {
  const std::optional<Arrangement> arrangement = arrange(contraction, tiling, kernels);
  if (!arrangement) return;
  const CostModel model(contraction, *arrangement, kernels, machine);
  const auto add_tile = [&] {
    for (int packing = 0; packing < 4; ++packing) {
      tiling.pack_left = packing % 2 == 1;
      tiling.pack_right = packing / 2 == 1;
      if (!allows_packing(tiling, *arrangement, kernels)) continue;
      model.fit_blocks_to_cache(tiling);
      choices.push_back({&kernels, tiling, model.total_cycles(tiling)});
    }
  };
  for (int depth = 0; 1 << depth <= std::min<int64_t>(model.leaves, kMostTileLeaves); ++depth) {
    for (int vectors = 1; vectors <= std::min<int64_t>(model.vectors, kMostTileVectors); ++vectors) {
      int rows = static_cast<int>(std::min<int64_t>(model.rows, kMostTileRows));
      while (rows > 0 && find_tile(kernels, tiling.form, depth, rows, vectors) == nullptr) --rows;
      if (rows == 0 || (tiling.form == TileForm::kSweep && rows < model.rows)) continue;
      tiling.tile_depth = depth;
      tiling.tile_rows = rows;
      tiling.tile_vectors = vectors;
      add_tile();
    }
  }
}

// 1, 2, 3, 4, 6, 8, 12 and so on.
int64_t next_count(int64_t count) { return count + std::max<int64_t>(1, std::bit_floor<uint64_t>(count) / 2); }

}  // namespace

std::vector<DotChoice> dot_choices(const Contraction& contraction, const Microkernels& kernels,
                                   const Machine& machine) {
  std::vector<DotChoice> choices;
  const auto axes = static_cast<int64_t>(contraction.outputs.size());
  add_choices(contraction, {.form = TileForm::kScalar, .lane_axis = axes - 1}, kernels, machine, choices);
  for (int64_t axis = axes; axis-- > 0;) {
    // The lanes of an outer product run along the right.
    const bool swap = contraction.outputs[axis].left != 0;
    for (TileForm form : {TileForm::kOuter, TileForm::kWidened, TileForm::kSweep, TileForm::kTransposed,
                          TileForm::kLanewise, TileForm::kLanewiseTransposed}) {
      add_choices(contraction, {.form = form, .swap_operands = swap, .lane_axis = axis}, kernels, machine, choices);
    }
  }
  return choices;
}

int64_t useful_threads(double cycles, const Machine& machine) {
  return static_cast<int64_t>(std::clamp<double>(cycles / kCyclesWorthAThread, 1, machine.threads));
}

DotChoice split_for_threads(const Contraction& contraction, DotChoice choice, const Machine& machine) {
  const int64_t threads = useful_threads(choice.cycles, machine);
  if (threads == 1) return choice;
  const DotTiling whole = choice.tiling;
  const Arrangement arrangement = arrange(contraction, whole, *choice.kernels).value();
  const CostModel model(contraction, arrangement, *choice.kernels, machine);
  const double outputs = real(model.batches * model.rows * model.vectors * arrangement.lanes);
  constexpr int64_t kTasksPerThread = 8;
  const int64_t most_tasks = threads < machine.threads ? threads : kTasksPerThread * threads;

  double best = std::numeric_limits<double>::infinity();
  const auto consider = [&](DotTiling tiling) {
    const double block_cycles = model.fetched_block_cycles(tiling);
    // Held sums take scratch, so the terms are split only for threads that would have no block.
    const int64_t most_subtrees = model.blocks(tiling) < threads ? most_tasks : 1;
    for (; tiling.subtrees <= std::min(model.leaves >> tiling.tile_depth, most_subtrees); tiling.subtrees *= 2) {
      const int64_t pieces = model.blocks(tiling) * tiling.subtrees;
      // Threads do not run at one speed, so part of the last piece is spent waiting.
      const double rounds = real(ceil_div(pieces, threads)) + 0.1;
      const double held = outputs * real(tiling.subtrees) / real(std::min(threads, model.blocks(tiling)));
      const double adding = tiling.subtrees == 1 ? 0 : kJoinCycles + kCyclesPerHeldSum * held;
      const double cycles = rounds * block_cycles / real(tiling.subtrees) + adding;
      if (cycles >= best) continue;
      best = cycles;
      choice.tiling = tiling;
      const double short_tasks = std::min(choice.cycles / kLongestTaskCycles, real(pieces));
      choice.tiling.tasks = std::max(std::min(pieces, most_tasks), static_cast<int64_t>(short_tasks));
    }
  };
  const int64_t row_blocks = ceil_div(model.rows, whole.block_rows);
  const int64_t vector_blocks = ceil_div(model.vectors, whole.block_vectors);
  DotTiling tiling = whole;
  for (int64_t down = row_blocks; down <= row_blocks * most_tasks; down = next_count(down)) {
    tiling.block_rows = part_size(model.rows, down, whole.tile_rows);
    for (int64_t across = vector_blocks; across <= vector_blocks * most_tasks; across = next_count(across)) {
      tiling.block_vectors = part_size(model.vectors, across, whole.tile_vectors);
      consider(tiling);
      if (tiling.block_vectors <= whole.tile_vectors || model.blocks(tiling) >= most_tasks) break;
    }
    if (tiling.block_rows <= whole.tile_rows) break;
  }
  return choice;
}

std::vector<DotChoice> dot_choices(const Contraction& contraction, ElementType type, const Machine& machine) {
  const Microkernels* kernels = STRETTO_FOR_ISA(machine.isa, microkernels)(type);
  STRETTO_CHECK(kernels != nullptr);
  std::vector<DotChoice> choices = dot_choices(contraction, *kernels, machine);
  if (machine.isa == Isa::kAvx512) {
    // Half as wide a vector may spare a narrow operand its packing.
    choices =
        joined(std::move(choices), dot_choices(contraction, *STRETTO_FOR_ISA(Isa::kAvx2, microkernels)(type), machine));
  }
  return choices;
}

DotChoice choose_dot(const Contraction& contraction, ElementType type, const Machine& machine) {
  const std::vector<DotChoice> choices = dot_choices(contraction, type, machine);
  const auto quickest = std::min_element(choices.begin(), choices.end(),
                                         [](const DotChoice& a, const DotChoice& b) { return a.cycles < b.cycles; });
  return split_for_threads(contraction, *quickest, machine);
}

}  // namespace stretto::cpu
