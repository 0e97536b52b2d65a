#include "cpu/library/dot_plan.h"

#include <bit>

namespace stretto::cpu {
namespace {

constexpr int64_t kStripRows = 96;
constexpr int64_t kTabledBatches = 64;

Dims multiples(int64_t count, int64_t step) {
  Dims values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = i * step;
  return values;
}

// Rounded to an odd number of cache lines, so that things this far apart spread over a cache's sets.
int64_t staggered(int64_t bytes) {
  return bytes < 4 * kLineBytes ? bytes : (ceil_div(bytes, kLineBytes) | 1) * kLineBytes;
}

// Measured on a Zen 3: memory delivers eight long streams faster than any one run that is fetched ahead. On a Zen 4 it
// is the other way round.
bool prefers_long_streams(const Machine& machine) { return machine.isa == Isa::kAvx2; }

// Gives each lane of a large transposed right a part of its own to read from end to end. The parts overlap a little.
Arrangement with_long_streams(Arrangement arrangement, const DotChoice& choice, const Machine& machine) {
  constexpr int64_t kFewestVectors = 128;
  const Axis run = arrangement.run;
  const int64_t bytes = run.size * elements_of(arrangement.terms) * choice.kernels->operand_bytes;
  if (!prefers_long_streams(machine) || choice.tiling.form != TileForm::kTransposed ||
      arrangement.vectors_in_run() < kFewestVectors || bytes <= 16 * machine.l2_bytes) {
    return arrangement;
  }
  const int64_t apart = (run.size / arrangement.lanes - 1) | 1;  // odd, to spread the lanes over a cache's sets
  arrangement.columns.push_back({run.size - (arrangement.lanes - 1) * apart, 0, run.right, run.result});
  arrangement.run = {arrangement.lanes, 0, apart * run.right, apart * run.result};
  return arrangement;
}

}  // namespace

DotPlan::DotPlan(const Contraction& contraction, const DotChoice& choice, const Machine& machine)
    : kernels(*choice.kernels),
      tiling(choice.tiling),
      arrangement(with_long_streams(arrange(contraction, tiling, kernels).value(), choice, machine)),
      leaf_bounds(contraction.leaf_bounds),
      stores_directly(arrangement.has_whole_vectors(&Axis::result)),
      vector_bytes(arrangement.lanes * kernels.result_bytes),
      rows(elements_of(arrangement.rows)),
      vectors(arrangement.vectors()),
      row_blocks(ceil_div(rows, tiling.block_rows)),
      vector_blocks(ceil_div(vectors, tiling.block_vectors)),
      blocks(elements_of(arrangement.batches) * row_blocks * vector_blocks),
      steps(((std::ssize(leaf_bounds) - 1) >> tiling.tile_depth) / tiling.subtrees),
      strip_rows(round_up(ceil_div(tiling.block_rows, ceil_div(tiling.block_rows, kStripRows)), tiling.tile_rows)) {
  for (size_t leaf = 0, leaves = 1 << tiling.tile_depth; leaf + 1 < leaf_bounds.size(); leaf += leaves) {
    step_terms_ = std::max(step_terms_, leaf_bounds[leaf + leaves] - leaf_bounds[leaf]);
  }
  const bool swap = tiling.swap_operands;
  left = walks_of(&Axis::left, swap ? contraction.right_start : contraction.left_start, kernels.operand_bytes);
  right = walks_of(&Axis::right, swap ? contraction.left_start : contraction.right_start, kernels.operand_bytes);
  result = walks_of(&Axis::result, contraction.result_start, kernels.result_bytes);
  plan_covers();
  plan_packing();
  plan_sums();
  plan_prefetching(machine);
}

ArrayWalks DotPlan::walks_of(int64_t Axis::* array, int64_t start, int64_t element_bytes) {
  const auto steps_of = [&](const std::vector<Axis>& axes) {
    std::vector<Offsets::Step> list;
    list.reserve(axes.size() + 1);
    for (const Axis& axis : axes) list.push_back({axis.size, axis.*array * element_bytes});
    return list;
  };
  const auto walk = [&](Offsets offsets) {
    const int64_t buffer = own.add(offsets.buffer_bytes());
    return Walk{std::move(offsets), buffer};
  };
  const Axis& run = arrangement.run;
  const int64_t lane_bytes = run.*array * element_bytes;
  std::vector<Offsets::Step> columns = steps_of(arrangement.columns);
  columns.push_back({arrangement.vectors_in_run(), arrangement.lanes * lane_bytes});
  const int64_t last_vector = std::max<int64_t>(0, run.size - arrangement.lanes) * lane_bytes;

  ArrayWalks walks = {start * element_bytes, Offsets(steps_of(arrangement.batches), kTabledBatches),
                      walk(Offsets(steps_of(arrangement.rows), strip_rows)),
                      walk(Offsets(std::move(columns), tiling.block_vectors, last_vector))};
  if (array != &Axis::result) walks.terms = walk(Offsets(steps_of(arrangement.terms), step_terms_));
  for (int64_t lane = 0; lane < arrangement.lanes; ++lane)
    walks.lanes[lane] = std::min(lane, run.size - 1) * lane_bytes;
  return walks;
}

void DotPlan::plan_covers() {
  for (int last_across = 0; last_across < 2; ++last_across) {
    for (int last_down = 0; last_down < 2; ++last_down) {
      const BlockIndex block = {0, last_down * (row_blocks - 1), last_across * (vector_blocks - 1)};
      const int64_t height = rows_in(block);
      covers_[last_across][last_down][0] = Cover(tiling, kernels, std::min(height, strip_rows), vectors_in(block));
      covers_[last_across][last_down][1] = Cover(tiling, kernels, (height - 1) % strip_rows + 1, vectors_in(block));
    }
  }
}

void DotPlan::plan_packing() {
  if (tiling.pack_left) {
    const int64_t row_vectors = ceil_div(step_terms_, arrangement.lanes);
    const int64_t row_bytes = staggered(row_vectors * vector_bytes);
    packed_left = {own.add(strip_rows * row_bytes), row_bytes, multiples(strip_rows, row_bytes),
                   multiples(row_vectors, vector_bytes)};
    packed_left_terms = multiples(step_terms_, kernels.result_bytes);
  }
  if (tiling.pack_right) {
    const int64_t width = tiling.tile_vectors;
    const int64_t panel_bytes = staggered(step_terms_ * width * vector_bytes);
    packed_right = {own.add(ceil_div(tiling.block_vectors, width) * panel_bytes), width * vector_bytes,
                    multiples(step_terms_, width * vector_bytes), Dims(tiling.block_vectors)};
    for (int64_t i = 0; i < tiling.block_vectors; ++i) {
      packed_right.vectors[i] = i / width * panel_bytes + i % width * vector_bytes;
    }
    right_columns = own.add(tiling.block_vectors * arrangement.lanes * int64_t{sizeof(int64_t)});
  }
}

void DotPlan::plan_sums() {
  const int64_t levels = std::max(std::countr_zero<uint64_t>(steps), stores_directly ? 0 : 1);
  if (levels == 0 && tiling.subtrees == 1) return;
  const int64_t row_bytes = staggered(tiling.block_vectors * vector_bytes);
  level_bytes = staggered(round_up(tiling.block_rows * row_bytes, kLineBytes));
  sums = {own.add(levels * level_bytes), row_bytes, multiples(strip_rows, row_bytes),
          multiples(tiling.block_vectors, vector_bytes)};
}

// Only for what cannot stay in the cache, and where a tile takes long enough to repay it.
void DotPlan::plan_prefetching(const Machine& machine) {
  constexpr int64_t kFewestTerms = 48;
  if (step_terms_ < kFewestTerms) return;
  const auto is_large = [&](int64_t bytes) { return bytes * elements_of(arrangement.batches) > machine.l2_bytes / 2; };
  const int64_t row_bytes = leaf_bounds.back() * kernels.operand_bytes;
  const int64_t tile_lanes = tiling.tile_vectors * arrangement.lanes;
  const bool is_dense = arrangement.run.right == leaf_bounds.back();
  if (tiling.form == TileForm::kTransposed && is_dense && tile_lanes * row_bytes <= machine.l2_bytes / 4 &&
      is_large(vectors * arrangement.lanes * row_bytes / 32)) {
    prefetching.right_ahead = tile_lanes * row_bytes;
    right_ahead_per_term = (tile_lanes - 1) * kernels.operand_bytes;
  }
  if (tiling.form == TileForm::kSweep && !prefers_long_streams(machine) &&
      is_large(vectors * arrangement.lanes * row_bytes / 2)) {
    prefetching.sweep_term_bytes = std::max<int64_t>(0, arrangement.terms.back().right * kernels.operand_bytes);
  }
  prefetching.sums = is_large(rows * vectors * vector_bytes);
  if (is_large(rows * row_bytes) && !tiling.pack_left && arrangement.has_adjacent_terms(&Axis::left)) {
    const int64_t tiles = ceil_div(tiling.block_vectors, tiling.tile_vectors);
    prefetching.left_bytes = step_terms_ * kernels.operand_bytes;
    prefetching.left_bytes_per_tile = round_up(ceil_div(prefetching.left_bytes, tiles), kLineBytes);
  }
}

}  // namespace stretto::cpu
