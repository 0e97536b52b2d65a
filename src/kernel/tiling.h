// Tile-level fusion. Several stages run one after another on one tile of their common outer dimensions, and then on the
// next, so that what passes between them stays in cache. Tiles are also what threads share out.
#pragma once

#include <optional>

#include "base/knobs.h"
#include "cost/fusion_model.h"
#include "kernel/nest.h"

namespace stretto {

// How a stage can be cut up, and what each piece touches.
struct Footprint {
  struct Dimension {
    int64_t extent = 1;
    int64_t least_step = 1;  // smaller tiles would run badly
    int variable = -1;       // of a nest
  };
  struct Term {
    int dimension = -1;  // or -1 for any other index
    int64_t stride = 0;  // in bytes
    int64_t count = 1;
    bool is_data = false;  // an index that is loaded or computed, not counted through
  };
  struct Touch {
    int value = -1;
    bool writes = false;
    int64_t first_byte = 0;
    int64_t scalar_bytes = 0;
    std::vector<Term> terms;

    int64_t stride_along(int dimension) const;
  };

  std::vector<Dimension> dimensions;  // independent of each other, outermost first
  std::vector<Touch> touches;
  double operations = 0;  // on whole vectors

  // By value: the bytes of it that are touched.
  std::map<int, int64_t> bytes() const;
  // On one core, with nothing in its cache.
  double seconds() const;
};

constexpr size_t kMostAxes = 7;

// A tile takes one index of each axis but the last, and a range of that.
struct Tiles {
  Dims extents;
  int64_t step = 1;

  // A short remainder goes to the last range.
  int64_t ranges() const { return extents.empty() ? 1 : std::max<int64_t>((extents.back() + step / 2) / step, 1); }
  int64_t last_step() const { return extents.back() - (ranges() - 1) * step; }
  int64_t count() const { return extents.empty() ? 1 : product(extents) / extents.back() * ranges(); }
};

struct TilePlan {
  Tiles tiles;
  std::vector<std::vector<int>> axes;  // by stage: its dimension for each axis
};

struct TileTarget {
  int threads = 1;
  int64_t cache_bytes = 0;  // a core's own
};

// Nothing, if the stages cannot share tiles, or the fusion model finds the last quicker by itself. One stage always
// gets a plan, perhaps with no axes.
std::optional<TilePlan> plan_tiles(const std::vector<const Footprint*>& stages, const TileTarget& target);

// Larger and smaller tiles than those of `usual`, which `plan_tiles` gave, and which the knob `tiles` chooses among.
TilePlan adjust_tiles(const std::vector<const Footprint*>& stages, const TilePlan& usual, const TileTarget& target,
                      const Knobs& knobs);

// The distance from the first byte that a tile touches to just past the last.
int64_t tile_span(const Footprint::Touch& touch, const Tiles& tiles, const std::vector<int>& axes);

}  // namespace stretto
