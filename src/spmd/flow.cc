#include "spmd/flow.h"

#include <tuple>

namespace stretto::spmd {
namespace {

// Each stage opens more links, and runs to its end before the next.
enum Stage : uint8_t { kUnsharedViews, kViews, kParallelFactors, kAllFactors, kBroadcastsForward, kStages };

}  // namespace

// The axes on which the arrays of one factor agree.
struct Flow::Offer {
  int factor = 0;
  Axes axes;
  int64_t source_elements = -1;  // of the largest array that has them all
  int source = 0;
};

int Flow::add_node(const Shape& shape) {
  nodes_.push_back({&shape, Placement::replicated(shape.rank()), std::vector<bool>(shape.rank(), true)});
  return static_cast<int>(nodes_.size()) - 1;
}

void Flow::add_link(Kind kind, std::shared_ptr<const Factors> factors, std::vector<int> nodes) {
  if (factors->list.empty()) return;
  for (int index : nodes) {
    if (nodes_[index].shape->rank() > 0) nodes_[index].links.push_back(static_cast<int>(links_.size()));
  }
  links_.push_back({kind, std::move(factors), std::move(nodes)});
}

Flow::Way Flow::way_of(const Link& link, const Factor& factor, int stage) const {
  if (!factor.propagates) return Way::kNone;
  if (link.kind == Kind::kEdge) return Way::kBoth;
  if (link.kind == Kind::kBroadcast) {
    return stage < kParallelFactors ? Way::kNone : stage < kBroadcastsForward ? Way::kBackward : Way::kBoth;
  }
  const bool is_plain = factor.kind == Factor::Kind::kParallel && !factor.shifts;
  if (stage >= kAllFactors || (stage == kParallelFactors && is_plain)) return Way::kBoth;
  if (link.kind == Kind::kOther) return Way::kNone;
  for (int i = 0; stage == kUnsharedViews && i < link.factors->operand_count; ++i) {
    const Node& operand = nodes_[link.nodes[i]];
    if (operand.uses > 1 && operand.shape->rank() > 0) return Way::kNone;
  }
  return link.kind == Kind::kDynamicWindow ? Way::kForward : Way::kBoth;
}

Share Flow::share_of(const Link& link, int factor, Factor::Place place) const {
  return link.factors->share(factor, place, nodes_[link.nodes[place.array]].placement.dims[place.dim]);
}

Flow::Offer Flow::offer_of(const Link& link, int factor, Way way) const {
  Offer offer{factor};
  const std::vector<Factor::Place>& places = link.factors->list[factor].places;
  bool can_grow = true;
  for (bool from_results : {way == Way::kBackward, way != Way::kBackward}) {
    for (const Factor::Place& place : places) {
      if ((place.array >= link.factors->operand_count) != from_results) continue;
      const std::span<const Axis> axes = share_of(link, factor, place).axes;
      const size_t common = common_prefix(offer.axes, axes);
      if (common < std::min(offer.axes.size(), axes.size())) {
        offer.axes.resize(common);
        can_grow = false;
      } else if (can_grow && axes.size() > common) {
        offer.axes.assign(axes.begin(), axes.end());
      }
    }
    can_grow &= way == Way::kBoth;
  }
  for (const Factor::Place& place : places) {
    const int64_t elements = nodes_[link.nodes[place.array]].shape->elements();
    if (elements > offer.source_elements && is_prefix(offer.axes, share_of(link, factor, place).axes)) {
      offer.source_elements = elements;
      offer.source = place.array;
    }
  }
  return offer;
}

bool Flow::accept(const Link& link, const Offer& offer, Factor::Place place) {
  Node& node = nodes_[link.nodes[place.array]];
  const Share share = share_of(link, offer.factor, place);
  if (!node.is_open[place.dim] || node.shape->dims[place.dim] == 1 || !share.can_grow) return false;
  if (!is_prefix(share.axes, offer.axes)) return false;
  const Factor& factor = link.factors->list[offer.factor];
  size_t end = offer.axes.size();
  // One operand does not pass to another what the result has refused.
  if (link.kind == Kind::kElementwise && place.array < link.factors->operand_count) {
    const std::span<const Axis> of_result = share_of(link, offer.factor, factor.places.back()).axes;
    if (is_prefix(of_result, offer.axes)) end = of_result.size();
  }
  const bool is_minor = link.factors->at(place).back() == offer.factor;
  const size_t first = share.axes.size();
  size_t next = first;
  for (; next < end; ++next) {
    const Axis axis = offer.axes[next];
    if (node.placement.uses(axis) || clashes(node.barred, axis)) break;
    if (!is_minor && factor.size % ways(std::span(offer.axes).first(next + 1)) != 0) break;
    node.placement.dims[place.dim].push_back(axis);
  }
  return next > first;
}

void Flow::cross(const Link& link, int stage, std::vector<int>& changed) {
  if (std::ranges::none_of(link.nodes, [&](int index) { return nodes_[index].placement.is_split(); })) return;
  std::vector<Offer> offers;
  for (int factor = 0; factor < std::ssize(link.factors->list); ++factor) {
    const Way way = way_of(link, link.factors->list[factor], stage);
    if (way == Way::kNone) continue;
    if (Offer offer = offer_of(link, factor, way); !offer.axes.empty()) offers.push_back(std::move(offer));
  }
  // An array can take each axis once, and the offer from the larger array wins.
  const auto rank = [&](const Offer& offer) {
    const int64_t shards = link.kind == Kind::kElementwise ? ways(offer.axes) : 0;
    return std::tuple(-offer.source_elements, -shards, offer.source, offer.factor);
  };
  std::sort(offers.begin(), offers.end(), [&](const Offer& a, const Offer& b) { return rank(a) < rank(b); });
  for (bool to_results : {true, false}) {
    for (const Offer& offer : offers) {
      for (const Factor::Place& place : link.factors->list[offer.factor].places) {
        const bool is_result = place.array >= link.factors->operand_count;
        if (is_result == to_results && accept(link, offer, place)) changed.push_back(link.nodes[place.array]);
      }
    }
  }
}

void Flow::run() {
  if (std::ranges::none_of(nodes_, [](const Node& node) { return node.placement.is_split(); })) return;
  std::vector<int> changed;
  for (int stage = 0; stage < kStages; ++stage) {
    std::vector<int> pending;
    for (int link = static_cast<int>(links_.size()); link-- > 0;) pending.push_back(link);
    std::vector<bool> is_pending(links_.size(), true);
    while (!pending.empty()) {
      const int link = pending.back();
      pending.pop_back();
      is_pending[link] = false;
      changed.clear();
      cross(links_[link], stage, changed);
      for (int index : changed) {
        for (int neighbour : nodes_[index].links) {
          if (!is_pending[neighbour]) pending.push_back(neighbour);
          is_pending[neighbour] = true;
        }
      }
    }
  }
}

}  // namespace stretto::spmd
