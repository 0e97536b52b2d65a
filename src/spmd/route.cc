#include "spmd/route.h"

#include <bit>
#include <numeric>

#include "base/error.h"

namespace stretto::spmd {
namespace {

using enum Move::Kind;

Axes tail(const Axes& axes, size_t first) { return {axes.begin() + static_cast<int64_t>(first), axes.end()}; }

class Router {
 public:
  Router(const Dims& extents, const Placement& from, const Placement& to)
      : extents_(extents),
        to_(to),
        dims_(count_to(std::ssize(extents))),
        now_(from),
        shard_(from.shard_dims(extents)) {}

  const Route& route() const { return route_; }
  bool has_permuted() const {
    return std::ranges::any_of(route_.moves, [](const Move& move) { return move.kind == kPermute; });
  }

  void reduce() {
    const Axes summed = without(now_.unreduced, to_.unreduced);
    if (summed.empty()) return;
    Placement sliced = now_, scattered = now_;
    for (int64_t dim : dims_) extend_towards_goal(dim, summed, sliced.dims[dim], scattered.dims[dim]);
    // The tree adds along the minor axes first. The major ones may wait until the array is smaller, as long as they
    // halve it exactly.
    size_t late = 0;
    while (late < summed.size() && !contains(scattered.split_axes(), summed[late])) ++late;
    while (late < summed.size() && !std::has_single_bit<uint64_t>(ways(std::span(summed).first(late)))) --late;
    const Axes early = tail(summed, late);
    if (!find_room(without(early, scattered.split_axes()), scattered)) return all_reduce(summed);

    for (int64_t dim : dims_) {
      if (now_.dims[dim].empty()) resize(dim, round_up(extents_[dim], ways(scattered.dims[dim])));
      slice(dim, tail(sliced.dims[dim], now_.dims[dim].size()));
    }
    if (!early.empty()) {
      now_ = {scattered.dims, without(now_.unreduced, early)};
      shard_ = now_.shard_dims(extents_);
      record({kReduceScatter, early}, static_cast<double>(ways(early) - 1));
    }
    all_reduce(without(summed, early));
  }

  // Shards of two lengths line up only if their padding ends alike. Other dimensions pass through being whole.
  void align_padding() {
    for (int64_t dim : dims_) {
      if (to_.dims[dim].empty() || nests(dim, now_.dims[dim], to_.dims[dim])) continue;
      gather(dim, 0);
    }
    for (int64_t dim : dims_) {
      if (now_.dims[dim].empty()) resize(dim, round_up(extents_[dim], ways(to_.dims[dim])));
    }
  }

  // Gets each dimension at least its number of shards, with any axes, and then puts them in order by one permute.
  bool move_and_permute() {
    while (std::ranges::any_of(dims_, [&](int64_t dim) { return lack(dim) > 1; })) {
      if (!slice_wanted() && !exchange_wanted(true) && !slice_any() && !exchange_any()) return false;
    }
    if (has_arrived()) return true;
    Placement target{to_.dims, now_.unreduced};
    Axes spare = now_.split_axes();
    std::erase_if(spare, [&](Axis axis) { return clashes(to_.split_axes(), axis); });
    for (bool from_own_dim : {true, false}) {
      for (int64_t dim : dims_) {
        for (Axis axis : from_own_dim ? among(now_.dims[dim], spare) : spare) {
          if (ways(now_.dims[dim]) / ways(target.dims[dim]) % axis.size != 0) continue;
          target.dims[dim].push_back(axis);
          std::erase(spare, axis);
        }
      }
    }
    if (ways(target.split_axes()) != ways(now_.split_axes())) return false;
    now_ = target;
    record({kPermute}, 1);
    return true;
  }

  // Gathers whatever is in the way.
  void move_and_gather() {
    while (!has_arrived()) {
      if (slice_wanted() || exchange_wanted(false)) continue;
      int64_t chosen = -1;
      for (int64_t dim : dims_) {
        if (!is_on_track(dim) && (chosen < 0 || !contains(to_.split_axes(), now_.dims[dim].back()))) chosen = dim;
      }
      STRETTO_CHECK(chosen >= 0);
      gather(chosen, now_.dims[chosen].size() - 1);
    }
  }

  void finish() {
    for (int64_t dim : dims_) {
      gather(dim, to_.dims[dim].size());
      if (now_.dims[dim].empty()) resize(dim, extents_[dim]);
    }
    const Axes zeroed = without(to_.unreduced, now_.unreduced);
    now_ = to_;
    if (!zeroed.empty()) record({kZero, zeroed}, 0);
  }

 private:
  bool is_on_track(int64_t dim) const { return is_prefix(now_.dims[dim], to_.dims[dim]); }
  bool has_arrived() const {
    return std::ranges::all_of(dims_, [&](int64_t dim) { return is_prefix(to_.dims[dim], now_.dims[dim]); });
  }
  int64_t common_ways(int64_t dim) const { return std::gcd(ways(now_.dims[dim]), ways(to_.dims[dim])); }
  int64_t lack(int64_t dim) const { return ways(to_.dims[dim]) / common_ways(dim); }
  int64_t excess(int64_t dim) const { return ways(now_.dims[dim]) / common_ways(dim); }
  bool nests(int64_t dim, const Axes& coarse, const Axes& fine) const {
    return coarse.empty() || round_up(extents_[dim], ways(coarse)) == round_up(extents_[dim], ways(fine));
  }

  // Each device receives `shards` times what it then has.
  void record(Move move, double shards) {
    move.after = now_;
    move.shard = shard_;
    route_.moves.push_back(std::move(move));
    route_.elements_received += shards * static_cast<double>(product(shard_));
  }
  static double share_of_others(const Axes& axes) { return 1 - 1 / static_cast<double>(ways(axes)); }

  void resize(int64_t dim, int64_t size) {
    if (shard_[dim] == size) return;
    shard_[dim] = size;
    record({kResize, {}, dim}, 0);
  }

  void cut(int64_t dim, const Axes& axes) {
    now_.dims[dim] = joined(now_.dims[dim], axes);
    shard_[dim] /= ways(axes);
  }

  Axes uncut(int64_t dim, size_t kept) {
    Axes axes = tail(now_.dims[dim], kept);
    now_.dims[dim].resize(kept);
    shard_[dim] *= ways(axes);
    return axes;
  }

  bool slice(int64_t dim, const Axes& axes) {
    if (axes.empty()) return false;
    cut(dim, axes);
    record({kSlice, axes, dim}, 0);
    return true;
  }

  void all_reduce(const Axes& axes) {
    if (axes.empty()) return;
    now_.unreduced = without(now_.unreduced, axes);
    record({kAllReduce, axes}, 2 * share_of_others(axes));
  }

  bool exchange(int64_t source, size_t kept, int64_t dim) {
    const Axes axes = uncut(source, kept);
    cut(dim, axes);
    record({kAllToAll, axes, dim, source}, share_of_others(axes));
    return true;
  }

  void gather(int64_t dim, size_t kept) {
    Axes axes = uncut(dim, kept);
    if (axes.empty()) return;
    if (without(axes, to_.unreduced).empty()) {
      now_.unreduced = joined(now_.unreduced, axes);
      return record({kSpread, axes, dim}, 0);
    }
    const double received = share_of_others(axes);
    if (!route_.moves.empty() && route_.moves.back().kind == kAllGather && route_.moves.back().dim == dim) {
      axes = joined(axes, route_.moves.back().axes);
      route_.moves.pop_back();
    }
    record({kAllGather, axes, dim}, received);
  }

  // Adds the axes that the goal has on `dim`: first any that are free, to both lists, then the summed ones.
  void extend_towards_goal(int64_t dim, const Axes& summed, Axes& sliced, Axes& scattered) const {
    const Axes& goal = to_.dims[dim];
    Axes longer = now_.dims[dim];
    while (is_on_track(dim) && longer.size() < goal.size() && !now_.uses(goal[longer.size()])) {
      longer.push_back(goal[longer.size()]);
    }
    const Axes longest = joined(longer, among(goal, summed));
    if (!nests(dim, now_.dims[dim], longest) || !nests(dim, longest, goal)) return;
    sliced = longer;
    scattered = longest;
  }

  // Puts each of `axes` on a dimension that it divides, from which it is easily gathered again.
  bool find_room(const Axes& axes, Placement& placement) const {
    for (const Axis& axis : axes) {
      int64_t chosen = -1;
      for (int64_t dim : dims_) {
        if (extents_[dim] % (ways(placement.dims[dim]) * axis.size) != 0) continue;
        if (chosen < 0 || !is_prefix(to_.dims[chosen], placement.dims[chosen])) chosen = dim;
      }
      if (chosen < 0) return false;
      placement.dims[chosen].push_back(axis);
    }
    return true;
  }

  bool slice_wanted() {
    return std::ranges::any_of(dims_, [&](int64_t dim) {
      if (!is_on_track(dim)) return false;
      Axes axes = tail(to_.dims[dim], now_.dims[dim].size());
      axes.erase(std::ranges::find_if(axes, [&](Axis axis) { return now_.uses(axis); }), axes.end());
      return slice(dim, axes);
    });
  }

  bool exchange_wanted(bool only_excess) {
    for (int64_t dim : dims_) {
      if (!is_on_track(dim) || now_.dims[dim] == to_.dims[dim]) continue;
      const Axes wanted = tail(to_.dims[dim], now_.dims[dim].size());
      for (int64_t source : dims_) {
        const int64_t kept = position_of(now_.dims[source], wanted[0]);
        if (kept < 0) continue;
        const Axes moved = tail(now_.dims[source], kept);
        if (is_prefix(moved, wanted) && (!only_excess || excess(source) % ways(moved) == 0)) {
          return exchange(source, kept, dim);
        }
      }
    }
    return false;
  }

  bool slice_any() {
    for (int64_t dim : dims_) {
      for (const Axis& axis : to_.split_axes()) {
        if (lack(dim) % axis.size == 0 && !now_.uses(axis)) return slice(dim, {axis});
      }
    }
    return false;
  }

  bool exchange_any() {
    for (int64_t dim : dims_) {
      for (int64_t source : dims_) {
        const int64_t room = std::gcd(lack(dim), excess(source));
        for (size_t kept = 0; kept < now_.dims[source].size(); ++kept) {
          if (room % ways(tail(now_.dims[source], kept)) == 0) return exchange(source, kept, dim);
        }
      }
    }
    return false;
  }

  const Dims& extents_;
  const Placement& to_;
  Dims dims_;
  Placement now_;
  Dims shard_;
  Route route_;
};

}  // namespace

Route plan_reduction(const Dims& extents, const Placement& from, const Placement& to) {
  Router router(extents, from, to);
  router.reduce();
  return router.route();
}

Route plan_route(const Dims& extents, const Placement& from, const Placement& to) {
  if (from == to || product(extents) == 0) return {};
  Router permuting(extents, from, to);
  permuting.reduce();
  permuting.align_padding();
  Router gathering = permuting;
  const bool can_permute = permuting.move_and_permute();
  if (can_permute) permuting.finish();
  if (can_permute && !permuting.has_permuted()) return permuting.route();
  gathering.move_and_gather();
  gathering.finish();
  const bool permutes = can_permute && permuting.route().elements_received <= gathering.route().elements_received;
  return (permutes ? permuting : gathering).route();
}

}  // namespace stretto::spmd
