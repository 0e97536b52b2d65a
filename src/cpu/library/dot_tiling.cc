#include "cpu/library/dot_tiling.h"

namespace stretto::cpu {
namespace {

std::vector<Axis> merged(const std::vector<Axis>& axes) {
  std::vector<Axis> fewer;
  for (Axis axis : axes) {
    if (axis.size == 1) continue;
    if (!fewer.empty() && fewer.back().left == axis.left * axis.size && fewer.back().right == axis.right * axis.size &&
        fewer.back().result == axis.result * axis.size) {
      axis.size *= fewer.back().size;
      fewer.pop_back();
    }
    fewer.push_back(axis);
  }
  return fewer;
}

std::vector<Axis> swapped_if(bool swap, std::vector<Axis> axes) {
  if (swap) {
    for (Axis& axis : axes) std::swap(axis.left, axis.right);
  }
  return axes;
}

// Lanewise tiles share nothing, so any axis may be a row. Columns need only be enough to fill a few tiles.
void arrange_lanewise(std::vector<Axis> outputs, Arrangement& arrangement) {
  constexpr int64_t kEnoughVectors = 8;
  while (!outputs.empty() && arrangement.vectors() < kEnoughVectors) {
    arrangement.columns.insert(arrangement.columns.begin(), outputs.back());
    outputs.pop_back();
  }
  arrangement.rows = std::move(outputs);
}

bool suits_form(const Arrangement& arrangement, const DotTiling& tiling) {
  switch (tiling.form) {
    case TileForm::kOuter:
    case TileForm::kWidened:
      return arrangement.run.left == 0;
    case TileForm::kSweep:
      return arrangement.run.left == 0 && arrangement.has_whole_vectors(&Axis::right);
    case TileForm::kTransposed:
      return arrangement.run.left == 0 && arrangement.has_adjacent_terms(&Axis::right) &&
             arrangement.has_adjacent_terms(&Axis::left);
    case TileForm::kLanewise:
      return arrangement.has_whole_vectors(&Axis::left) && arrangement.has_whole_vectors(&Axis::right);
    case TileForm::kLanewiseTransposed:
      return arrangement.has_adjacent_terms(&Axis::left) && arrangement.has_adjacent_terms(&Axis::right);
    case TileForm::kScalar:
      return true;
  }
  return false;
}

}  // namespace

int64_t elements_of(const std::vector<Axis>& axes) {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.size;
  return count;
}

Contraction simplified(Contraction contraction) {
  std::sort(contraction.outputs.begin(), contraction.outputs.end(),
            [](const Axis& a, const Axis& b) { return a.result > b.result; });
  contraction.outputs = merged(contraction.outputs);
  contraction.terms = merged(contraction.terms);
  return contraction;
}

std::optional<Arrangement> arrange(const Contraction& contraction, const DotTiling& tiling,
                                   const Microkernels& kernels) {
  Arrangement arrangement;
  arrangement.lanes = tiling.form == TileForm::kScalar ? 1 : kernels.vector_bytes / kernels.result_bytes;
  arrangement.terms = swapped_if(tiling.swap_operands, contraction.terms);
  std::vector<Axis> outputs = swapped_if(tiling.swap_operands, contraction.outputs);
  if (tiling.lane_axis >= 0) {
    arrangement.run = outputs[tiling.lane_axis];
    outputs.erase(outputs.begin() + tiling.lane_axis);
  }
  if (!suits_form(arrangement, tiling)) return std::nullopt;
  if (is_lanewise(tiling.form)) {
    arrange_lanewise(std::move(outputs), arrangement);
    return arrangement;
  }
  for (const Axis& axis : outputs) {
    (axis.right == 0 ? arrangement.rows : axis.left == 0 ? arrangement.columns : arrangement.batches).push_back(axis);
  }
  return arrangement;
}

TileKernel find_tile(const Microkernels& kernels, TileForm form, int depth, int rows, int vectors) {
  return kernels.tiles[static_cast<int>(form)][depth][rows - 1][vectors - 1];
}

Cover::Cover(const DotTiling& tiling, const Microkernels& kernels, int64_t rows, int64_t vectors) {
  // Heights differ by at most one, since a last tile of one or two rows would wait on its own results.
  const auto add_column = [&](TileForm form, int tallest, int width, int64_t first, int64_t end) {
    const int64_t tiles = ceil_div(rows, tallest);
    const int height = static_cast<int>(rows / tiles);
    const int64_t taller_rows = rows % tiles * (height + 1);
    const auto add_patch = [&](int tile_rows, TileRange range) {
      patches_[count_++] = {find_tile(kernels, form, tiling.tile_depth, tile_rows, width), tile_rows, width, range};
    };
    if (taller_rows > 0) add_patch(height + 1, {0, taller_rows, first, end});
    add_patch(height, {taller_rows, rows, first, end});
  };

  const int edge = static_cast<int>(vectors % tiling.tile_vectors);
  if (edge < vectors) add_column(tiling.form, tiling.tile_rows, tiling.tile_vectors, 0, vectors - edge);
  if (edge == 0) return;
  const TileForm form = tiling.form == TileForm::kSweep ? TileForm::kOuter : tiling.form;
  int tallest = kMostTileRows;
  while (find_tile(kernels, form, tiling.tile_depth, tallest, edge) == nullptr) --tallest;
  add_column(form, tallest, edge, vectors - edge, vectors);
}

}  // namespace stretto::cpu
