#include "kernel/tiling.h"

#include <bit>
#include <numeric>
#include <set>

#include "base/error.h"
#include "cost/fusion_model.h"

namespace stretto {
namespace {

using Touch = Footprint::Touch;
using AxisNumbers = std::vector<int>;

constexpr int64_t kTilesPerThread = 8;
constexpr double kLeastTileSeconds = 3e-6;

// Whether the index along `dimension` is exactly one digit of the address, which no other term disturbs. Two touches of
// which that holds, with equal strides and extents, meet only where that index is equal.
bool is_digit(const Touch& touch, int dimension, int64_t extent) {
  const int64_t stride = touch.stride_along(dimension);
  if (stride <= 0) return false;
  const int64_t period = stride * extent;
  Interval below;
  below.low = below.high = touch.first_byte - floor_div(touch.first_byte, period) * period;
  for (const Footprint::Term& term : touch.terms) {
    if (term.dimension == dimension || term.stride % period == 0) continue;
    (term.stride < 0 ? below.low : below.high) += term.stride * (term.count - 1);
  }
  return below.within(stride);
}

// The dimensions along which `touch` selects the same part of a value as the leading `axes` do in `other`.
AxisNumbers matching_axes(const Touch& touch, const Footprint& other, const Touch& other_touch,
                          const AxisNumbers& axes) {
  AxisNumbers matches;
  for (int axis : axes) {
    const int64_t extent = other.dimensions[axis].extent;
    const auto term = std::ranges::find_if(touch.terms, [&](const Footprint::Term& candidate) {
      return candidate.dimension >= 0 && candidate.count == extent &&
             candidate.stride == other_touch.stride_along(axis);
    });
    if (term == touch.terms.end() || !is_digit(other_touch, axis, extent) || !is_digit(touch, term->dimension, extent))
      break;
    matches.push_back(term->dimension);
  }
  return matches;
}

// As many axes as every value that the stage gets from the earlier ones allows. Failing those, a shared input decides.
AxisNumbers axes_for(const std::vector<const Footprint*>& stages, const std::vector<AxisNumbers>& earlier) {
  const Footprint& stage = *stages[earlier.size()];
  std::optional<AxisNumbers> required;
  AxisNumbers shared;
  for (size_t i = 0; i < earlier.size(); ++i) {
    for (const Touch& other : stages[i]->touches) {
      for (const Touch& touch : stage.touches) {
        if (touch.value != other.value) continue;
        const AxisNumbers axes = matching_axes(touch, *stages[i], other, earlier[i]);
        if (!other.writes) {
          if (axes.size() > shared.size()) shared = axes;
        } else if (!required) {
          required = axes;
        } else {
          required->erase(std::ranges::mismatch(*required, axes).in1, required->end());
        }
      }
    }
  }
  return required.value_or(shared);
}

// The share of the threads' time that goes into work.
double balance(const Tiles& tiles, int threads) {
  const int64_t longest = (ceil_div(tiles.count(), threads) - 1) * tiles.step + std::max(tiles.step, tiles.last_step());
  return static_cast<double>(product(tiles.extents)) / static_cast<double>(longest * threads);
}

class Sizer {
 public:
  Sizer(const std::vector<const Footprint*>& stages, const std::vector<AxisNumbers>& axes, const TileTarget& target)
      : stages_(stages), axes_(axes), target_(target) {
    for (const Footprint* stage : stages) seconds_ += stage->seconds();
  }

  double seconds() const { return seconds_; }

  // Takes more axes for as long as tiles are too large or too few. A `count` asks for about so many tiles.
  Tiles choose(size_t available, int64_t count = 0) const {
    const bool threaded = target_.threads > 1 && seconds_ >= kLeastThreadedSeconds;
    const auto affordable = std::max<int64_t>(static_cast<int64_t>(seconds_ / kLeastTileSeconds), 1);
    const int64_t for_threads = threaded ? target_.threads * kTilesPerThread : 1;
    Tiles tiles;
    for (size_t axis = 0; axis < available; ++axis) {
      const int64_t outer = product(tiles.extents);
      const int64_t extent = stages_[0]->dimensions[axes_[0][axis]].extent;
      tiles.extents.push_back(extent);
      const int64_t for_cache = stages_.size() > 1 ? ceil_div(bytes_across(axis), target_.cache_bytes / 4) : 1;
      const int64_t wanted =
          count > 0 ? count
                    : std::min(std::max(for_threads, for_cache), std::max<int64_t>(affordable, target_.threads));
      tiles.step = step_for(extent, outer, ceil_div(wanted, outer), least_step(axis));
      if (outer * extent >= wanted || least_step(axis) > 1) break;
    }
    return tiles;
  }

  // The size of all values that tiles divide along the axis. Only a few of them are live at any one stage.
  int64_t bytes_across(size_t axis) const {
    int64_t most = 0;
    for (size_t i = 0; i < stages_.size(); ++i) {
      int64_t sum = 0;
      for (const auto& [value, bytes] : stages_[i]->bytes()) {
        if (std::ranges::find(stages_[i]->touches, value, &Touch::value)->stride_along(axes_[i][axis]) != 0)
          sum += bytes;
      }
      most = std::max(most, sum);
    }
    return most;
  }

 private:
  int64_t least_step(size_t axis) const {
    int64_t least = 1;
    for (size_t i = 0; i < stages_.size(); ++i)
      least = std::max(least, stages_[i]->dimensions[axes_[i][axis]].least_step);
    return least;
  }

  // Near extent / ranges, a multiple of a vector where it can be, and such that the threads finish together.
  int64_t step_for(int64_t extent, int64_t outer, int64_t ranges, int64_t least) const {
    const int64_t ideal = std::clamp(ceil_div(extent, ranges), std::min(least, extent), extent);
    const auto unit = static_cast<int64_t>(std::min<uint64_t>(std::bit_floor(static_cast<uint64_t>(ideal)), 16));
    int64_t best = extent;
    double least_cost = 1e300;
    for (int64_t step = round_up(ideal, unit), tries = 0; step <= 2 * ideal && tries < 8; step += unit, ++tries) {
      const Tiles tiles{{outer, extent}, std::min(step, extent)};
      const double cost = (1 + 0.02 * static_cast<double>(tries)) / balance(tiles, target_.threads);
      if (cost < least_cost) std::tie(least_cost, best) = std::pair(cost, tiles.step);
    }
    return best;
  }

  const std::vector<const Footprint*>& stages_;
  const std::vector<AxisNumbers>& axes_;
  const TileTarget& target_;
  double seconds_ = 0;
};

// On one core. What an earlier stage touched is still in the cache, if tiles are small enough.
double seconds_in_tiles(const std::vector<const Footprint*>& stages, bool fits_cache) {
  std::set<int> touched;
  double seconds = 0;
  for (const Footprint* stage : stages) {
    KernelDemand demand{stage->operations};
    for (const auto& [value, size] : stage->bytes()) {
      const bool is_new = touched.insert(value).second;
      (is_new || !fits_cache ? demand.memory_bytes : demand.cached_bytes) += static_cast<double>(size);
    }
    seconds += kernel_seconds(demand);
  }
  return seconds;
}

struct Estimate {
  TilePlan plan;
  double seconds = 0;
};

// By stage, all the axes that it could be cut along, and how many of them all the stages have.
std::pair<std::vector<AxisNumbers>, size_t> common_axes(const std::vector<const Footprint*>& stages) {
  std::vector<AxisNumbers> axes = {AxisNumbers(stages[0]->dimensions.size())};
  std::iota(axes[0].begin(), axes[0].end(), 0);
  size_t available = std::min(axes[0].size(), kMostAxes);
  while (axes.size() < stages.size()) {
    axes.push_back(axes_for(stages, axes));
    available = std::min(available, axes.back().size());
  }
  return {std::move(axes), available};
}

std::vector<Option<TilePlan>> other_tiles(const std::vector<const Footprint*>& stages, const Tiles& usual,
                                          const TileTarget& target) {
  const auto [axes, available] = common_axes(stages);
  const Sizer sizer(stages, axes, target);
  const auto tile_bytes = [&](const Tiles& tiles) {
    return sizer.bytes_across(tiles.extents.size() - 1) / tiles.count();
  };
  std::vector<Option<TilePlan>> options;
  const auto add = [&](const Tiles& tiles) {
    // What passes between stages would leave the cache, and take memory that the usual plan does not need.
    if (stages.size() > 1 && tile_bytes(tiles) > std::max(2 * target.cache_bytes, tile_bytes(usual))) return;
    TilePlan plan{tiles, axes};
    for (AxisNumbers& used : plan.axes) used.resize(tiles.extents.size());
    const double idling = usual.extents.empty() ? 1 : balance(usual, target.threads) / balance(tiles, target.threads);
    options.push_back({std::move(plan), idling});
  };
  const int64_t count = std::max<int64_t>(usual.count(), target.threads);
  for (int64_t wanted : {count / 2, count * 2, count / 4, count * 4, count / 8}) {
    const Tiles tiles = sizer.choose(available, std::max<int64_t>(wanted, target.threads));
    if (tiles.count() > 1) add(tiles);
  }
  // Below the least step, which is only a rule of thumb.
  if (stages.size() > 1 && usual.step % 16 == 0) add({usual.extents, usual.step / 2});
  if (stages.size() == 1) {
    const bool is_short = sizer.seconds() < 4 * kLeastThreadedSeconds;
    options.push_back({{{}, {{}}}, is_short ? 1.0 : target.threads});
  }
  return options;
}

Estimate estimate(const std::vector<const Footprint*>& stages, const TileTarget& target) {
  auto [all_axes, available] = common_axes(stages);
  TilePlan plan{{}, std::move(all_axes)};
  const Sizer sizer(stages, plan.axes, target);
  if (sizer.seconds() >= kLeastThreadedSeconds) plan.tiles = sizer.choose(available);
  if (plan.tiles.count() == 1) plan.tiles = {};
  const Tiles& tiles = plan.tiles;
  double seconds = sizer.seconds();
  if (stages.size() > 1 && !tiles.extents.empty()) {
    const bool fits_cache = sizer.bytes_across(tiles.extents.size() - 1) / tiles.count() <= target.cache_bytes;
    seconds = seconds_in_tiles(stages, fits_cache) / (target.threads * balance(tiles, target.threads)) + kLaunchSeconds;
  } else if (seconds >= kLeastThreadedSeconds) {
    seconds = seconds / target.threads + kLaunchSeconds;  // alone, a stage can be cut in any way
  }
  for (AxisNumbers& axes : plan.axes) axes.resize(tiles.extents.size());
  return {std::move(plan), seconds};
}

}  // namespace

int64_t Footprint::Touch::stride_along(int dimension) const {
  const auto term = std::ranges::find(terms, dimension, &Term::dimension);
  return term == terms.end() ? 0 : term->stride;
}

int64_t tile_span(const Touch& touch, const Tiles& tiles, const AxisNumbers& axes) {
  int64_t span = touch.scalar_bytes;
  for (const Footprint::Term& term : touch.terms) {
    int64_t count = term.count;
    if (contains(axes, term.dimension))
      count = term.dimension == axes.back() ? std::max(tiles.step, tiles.last_step()) : 1;
    span += std::abs(term.stride) * (count - 1);
  }
  return span;
}

std::map<int, int64_t> Footprint::bytes() const {
  std::map<int, int64_t> sizes;
  for (const Touch& touch : touches) {
    int64_t visited = touch.scalar_bytes;
    for (const Term& term : touch.terms) visited *= term.is_data ? 1 : term.count;
    const int64_t span = tile_span(touch, {}, {});
    // Several touches of one array mostly overlap or interleave.
    int64_t& size = sizes[touch.value];
    size = std::max(size, std::min(size + visited, span));
  }
  return sizes;
}

double Footprint::seconds() const {
  KernelDemand demand{operations};
  for (const auto& [value, size] : bytes()) demand.memory_bytes += static_cast<double>(size);
  return kernel_seconds(demand);
}

TilePlan adjust_tiles(const std::vector<const Footprint*>& stages, const TilePlan& usual, const TileTarget& target,
                      const Knobs& knobs) {
  const auto label = [](const TilePlan& plan) {
    const Tiles& tiles = plan.tiles;
    return tiles.extents.empty() ? "none" : fmt::format("{}along{}", tiles.step, tiles.extents.size() - 1);
  };
  return knobs.choose("tiles", usual, [&] { return other_tiles(stages, usual.tiles, target); }, label);
}

std::optional<TilePlan> plan_tiles(const std::vector<const Footprint*>& stages, const TileTarget& target) {
  Estimate together = estimate(stages, target);
  if (stages.size() == 1) return std::move(together.plan);
  if (together.plan.tiles.extents.empty()) return std::nullopt;
  const double apart =
      estimate({stages.begin(), stages.end() - 1}, target).seconds + estimate({stages.back()}, target).seconds;
  return together.seconds <= apart ? std::optional(std::move(together.plan)) : std::nullopt;
}

}  // namespace stretto
