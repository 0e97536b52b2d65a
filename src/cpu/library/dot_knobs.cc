#include "cpu/library/dot_knobs.h"

#include "base/error.h"

namespace stretto::cpu {
namespace {

constexpr int64_t kTasksPerThread = 8;

// How a block's rows and columns are scaled, the likeliest first.
struct Scaling {
  double rows, columns, cost;
};
constexpr Scaling kScalings[] = {{1, 0.5, 1},    {0.5, 1, 1},    {2, 0.5, 1},     {0.5, 2, 1},
                                 {1, 2, 1},      {2, 1, 1},      {1, 0.25, 1.05}, {0.25, 1, 1.05},
                                 {4, 0.25, 1.1}, {0.25, 4, 1.1}, {0.5, 0.5, 1.1}, {2, 2, 1.1}};

// About `size` times `factor`: a multiple of `unit` that cuts `total` evenly.
int64_t scaled_size(int64_t size, double factor, int64_t total, int64_t unit) {
  const double parts = static_cast<double>(ceil_div(total, size)) / factor;
  return round_up(ceil_div(total, std::max<int64_t>(static_cast<int64_t>(parts), 1)), unit);
}

std::string kernel_label(const DotChoice& choice) {
  constexpr const char* kForms[kTileForms] = {"outer",    "widened",        "sweep", "transposed",
                                              "lanewise", "lanewise_terms", "scalar"};
  const DotTiling& tiling = choice.tiling;
  return fmt::format("{},axis{},{}x{}x{},{}bit{}{}", kForms[static_cast<int>(tiling.form)], tiling.lane_axis,
                     tiling.tile_rows, tiling.tile_vectors, 1 << tiling.tile_depth, 8 * choice.kernels->vector_bytes,
                     tiling.pack_left ? ",pack_left" : "", tiling.pack_right ? ",pack_right" : "");
}

struct Extents {
  int64_t batches, rows, vectors;

  int64_t blocks(const DotTiling& tiling) const {
    return batches * ceil_div(rows, tiling.block_rows) * ceil_div(vectors, tiling.block_vectors);
  }
};

std::vector<Option<DotTiling>> other_blocks(const DotTiling& usual, const Extents& extents, const Machine& machine) {
  std::vector<Option<DotTiling>> options;
  for (const Scaling& scaling : kScalings) {
    DotTiling tiling = usual;
    tiling.block_rows =
        std::min(extents.rows, scaled_size(usual.block_rows, scaling.rows, extents.rows, usual.tile_rows));
    tiling.block_vectors = std::min(
        extents.vectors, scaled_size(usual.block_vectors, scaling.columns, extents.vectors, usual.tile_vectors));
    if (tiling.pack_right && tiling.block_vectors > kMostPackedVectors) continue;
    const int64_t pieces = extents.blocks(tiling) * tiling.subtrees;
    if (pieces < std::min<int64_t>(usual.tasks, machine.threads)) continue;
    if (usual.tasks > 1) tiling.tasks = std::min(pieces, std::max(usual.tasks, kTasksPerThread * machine.threads));
    options.push_back({tiling, scaling.cost});
  }
  return options;
}

// One thread or all, in few tasks or many, and the terms whole or in subtrees.
std::vector<Option<DotTiling>> other_splits(const DotChoice& usual, const Extents& extents, int64_t leaves,
                                            const Machine& machine) {
  constexpr double kFewCycles = 100'000;
  std::vector<Option<DotTiling>> options;
  if (machine.threads == 1) return options;
  DotTiling tiling = usual.tiling;
  tiling.subtrees = tiling.tasks = 1;
  options.push_back({tiling, usual.cycles < kFewCycles ? 1.0 : machine.threads});
  const int64_t blocks = extents.blocks(tiling);
  for (; tiling.subtrees <= leaves >> tiling.tile_depth; tiling.subtrees *= 2) {
    for (int64_t each : {int64_t{1}, 4 * kTasksPerThread}) {
      tiling.tasks = std::min(blocks * tiling.subtrees, each * machine.threads);
      if (tiling.tasks > 1) options.push_back({tiling});
    }
    if (blocks * tiling.subtrees >= 2 * machine.threads) break;
  }
  return options;
}

}  // namespace

DotChoice adjust_dot(const Contraction& contraction, ElementType type, const DotChoice& usual, const Machine& machine,
                     const Knobs& knobs) {
  if (knobs.are_all_default()) return usual;
  const auto other_kernels = [&] {
    std::vector<Option<DotChoice>> options;
    for (const DotChoice& other : dot_choices(contraction, type, machine))
      options.push_back({other, other.cycles / usual.cycles});
    return options;
  };
  DotChoice choice = knobs.choose("kernel", usual, other_kernels, kernel_label);
  if (kernel_label(choice) != kernel_label(usual)) choice = split_for_threads(contraction, choice, machine);

  const Arrangement axes = arrange(contraction, choice.tiling, *choice.kernels).value();
  const Extents extents{elements_of(axes.batches), elements_of(axes.rows), axes.vectors()};
  choice.tiling = knobs.choose(
      "blocks", choice.tiling, [&] { return other_blocks(choice.tiling, extents, machine); },
      [](const DotTiling& tiling) { return fmt::format("{}x{}", tiling.block_rows, tiling.block_vectors); });
  choice.tiling = knobs.choose(
      "split", choice.tiling,
      [&] { return other_splits(choice, extents, std::ssize(contraction.leaf_bounds) - 1, machine); },
      [](const DotTiling& tiling) { return fmt::format("{}tasks,{}subtrees", tiling.tasks, tiling.subtrees); });
  return choice;
}

PairBlocking adjust_pair_blocking(const PairBlocking& usual, const Machine& machine, const Knobs& knobs) {
  const auto options = [&] {
    const int64_t rows = elements_of(usual.axes.rows);
    const int64_t columns = elements_of(usual.axes.columns);
    std::vector<Option<PairBlocking>> list;
    for (const Scaling& scaling : kScalings) {
      PairBlocking other = usual;
      other.block_rows = scaled_size(usual.block_rows, scaling.rows, rows, kPairTileLines);
      other.block_columns = scaled_size(usual.block_columns, scaling.columns, columns, kPairTileLines);
      other.blocks =
          elements_of(usual.axes.batches) * ceil_div(rows, other.block_rows) * ceil_div(columns, other.block_columns);
      if (other.blocks < std::min<int64_t>(usual.tasks, machine.threads)) continue;
      if (usual.tasks > 1) other.tasks = std::min(other.blocks, kTasksPerThread * machine.threads);
      list.push_back({std::move(other), scaling.cost});
    }
    return list;
  };
  return knobs.choose("blocks", usual, options, [](const PairBlocking& blocking) {
    return fmt::format("{}x{}", blocking.block_rows, blocking.block_columns);
  });
}

}  // namespace stretto::cpu
