// The engine of propagation: arrays whose shardings grow, and the links between them. It follows Shardy's rules, since
// users see the outcome in the shardings of their results.
#pragma once

#include "spmd/factors.h"

namespace stretto::spmd {

class Flow {
 public:
  struct Node {
    const Shape* shape = nullptr;
    Placement placement;
    std::vector<bool> is_open;  // by dimension
    Axes barred;
    int uses = 0;
    std::vector<int> links;
  };

  // What a link is decides how early shardings cross it. Where two conflict, the one that came first stays.
  enum class Kind : uint8_t { kEdge, kElementwise, kView, kDynamicWindow, kBroadcast, kOther };

  // Open, and not yet cut.
  int add_node(const Shape& shape);
  Node& node(int index) { return nodes_[index]; }
  const Node& node(int index) const { return nodes_[index]; }
  // `nodes` has one for each array of `factors`.
  void add_link(Kind kind, std::shared_ptr<const Factors> factors, std::vector<int> nodes);

  // Spreads axes until none can go further.
  void run();

 private:
  struct Link {
    Kind kind;
    std::shared_ptr<const Factors> factors;
    std::vector<int> nodes;
  };
  enum class Way : uint8_t { kNone, kForward, kBackward, kBoth };
  struct Offer;

  Way way_of(const Link& link, const Factor& factor, int stage) const;
  Share share_of(const Link& link, int factor, Factor::Place place) const;
  Offer offer_of(const Link& link, int factor, Way way) const;
  bool accept(const Link& link, const Offer& offer, Factor::Place place);
  void cross(const Link& link, int stage, std::vector<int>& changed);

  std::vector<Node> nodes_;
  std::vector<Link> links_;
};

}  // namespace stretto::spmd
