#include "schedule/list_schedule.h"

#include <optional>
#include <set>

#include "schedule/headroom.h"

namespace stretto {
namespace {

using Kind = Activity::Kind;

// How many of the most urgent nodes are tried against the limits, which keeps a step's cost bounded.
constexpr int kTries = 8;

class ListScheduler {
 public:
  ListScheduler(const Workload& workload, const std::vector<int>& by_urgency, const ListRule& rule,
                const MemoryBound& bound)
      : workload_(workload),
        activities_(workload.activities),
        by_urgency_(by_urgency),
        ranks_(places_in(by_urgency)),
        rule_(rule),
        simulator_(activities_, rule.slowdown),
        placed_(by_urgency.size()) {
    if (bound.profile != nullptr) headroom_.emplace(*bound.profile, bound.bytes);
  }

  NodeOrder run() {
    for (int node : by_urgency_) {
      if (activities_[node].kind == Kind::kStart) links_[activities_[node].link].starts.push_back(node);
    }
    for (int node = 0; node < by_urgency_.size(); ++node) {
      if (waiting_.emplace_back(workload_.graph.before[node].size()) == 0) make_ready(node);
    }
    while (order_.size() < by_urgency_.size()) place(choose());
    return std::move(order_);
  }

 private:
  using Ranks = std::set<int>;

  struct LinkQueue {
    Ranks ready;
    std::vector<int> starts;  // all of them, by urgency
    size_t next = 0;          // the first that is not placed
  };

  int choose() {
    while (!travelling_.empty() && travelling_.begin()->first <= simulator_.now()) {
      arrived_.insert(ranks_[travelling_.begin()->second]);
      travelling_.erase(travelling_.begin());
    }
    const int next = choose_for_device();
    for (int link = 0; link < kLinks; ++link) {
      if (const int start = choose_for_link(link, next); start >= 0) return start;
    }
    if (next >= 0) return next;
    // Nothing is in flight, and the limits or the rule hold back all that is ready.
    if (headroom_) return first_;
    int rank = INT_MAX;
    for (const Ranks* ready : {&work_, &links_[0].ready, &links_[1].ready}) {
      if (!ready->empty()) rank = std::min(rank, *ready->begin());
    }
    return by_urgency_[rank];
  }

  int choose_for_device() {
    const int work = most_urgent(work_, Kind::kWork, 0);
    if (!arrived_.empty()) {
      const bool is_full = simulator_.in_flight() >= workload_.in_flight_limit;
      if (work < 0 || is_full || *arrived_.begin() < ranks_[work]) return by_urgency_[*arrived_.begin()];
    }
    if (travelling_.empty()) return work;
    const auto [arrival, done] = *travelling_.begin();
    if (work < 0) return done;
    const bool is_soon = arrival - simulator_.now() < rule_.patience * activities_[work].work.seconds;
    return is_soon && ranks_[done] < ranks_[work] ? done : work;
  }

  // `next` is what the device would do otherwise, or -1.
  int choose_for_link(int link, int next) {
    LinkQueue& queue = links_[link];
    if (queue.ready.empty()) return -1;
    const double pause = next < 0 ? kNever : seconds_of(next);
    if (simulator_.link_free(link) > simulator_.now() + pause) return -1;
    const int start = most_urgent(queue.ready, Kind::kStart, link);
    if (start < 0) return -1;
    // Work with transfers of its own would queue behind it.
    const bool follows_next = next >= 0 && ranks_[next] < ranks_[start];
    const bool is_careful = rule_.links_keep_order || rule_.patience > 0;
    if (is_careful && follows_next && activities_[next].work.first_use[link] < activities_[start].wire_seconds)
      return -1;
    while (placed_[queue.starts[queue.next]]) ++queue.next;
    if (start == queue.starts[queue.next]) return start;
    if (rule_.links_keep_order) return -1;
    return follows_next && pause < rule_.patience * activities_[start].wire_seconds ? -1 : start;
  }

  double seconds_of(int node) const {
    const Activity& activity = activities_[node];
    if (activity.kind == Kind::kWork) return activity.work.seconds;
    return std::max(simulator_.arrival(activity.partner) - simulator_.now(), 0.0);
  }

  // That the limits allow, or -1.
  int most_urgent(const Ranks& ready, Kind kind, int link) {
    int tries = 0;
    for (auto rank = ready.begin(); rank != ready.end() && tries++ < kTries; ++rank) {
      if (is_allowed(by_urgency_[*rank])) return by_urgency_[*rank];
    }
    const Activity& first = activities_[first_];
    const bool matches = first.kind == kind && (kind == Kind::kWork || first.link == link);
    return headroom_ && matches && is_allowed(first_) ? first_ : -1;
  }

  bool is_allowed(int node) {
    const Activity& activity = activities_[node];
    const int transfers = activity.kind == Kind::kStart ? 1 : activity.work.most_in_flight;
    if (transfers > workload_.in_flight_limit - simulator_.in_flight()) return false;
    return !headroom_ || headroom_->admits(node, first_);
  }

  void make_ready(int node) {
    const Activity& activity = activities_[node];
    if (activity.kind == Kind::kDone) {
      travelling_.emplace(simulator_.arrival(activity.partner), node);
    } else {
      (activity.kind == Kind::kWork ? work_ : links_[activity.link].ready).insert(ranks_[node]);
    }
  }

  void place(int node) {
    const Activity& activity = activities_[node];
    if (activity.kind != Kind::kDone) {
      (activity.kind == Kind::kWork ? work_ : links_[activity.link].ready).erase(ranks_[node]);
    } else if (arrived_.erase(ranks_[node]) == 0) {
      travelling_.erase({simulator_.arrival(activity.partner), node});
    }
    if (headroom_) headroom_->place(node, first_);
    placed_[node] = true;
    while (first_ + 1 < placed_.size() && placed_[first_]) ++first_;
    order_.push_back(node);
    simulator_.step(node);
    for (int next : workload_.graph.after[node]) {
      if (--waiting_[next] == 0) make_ready(next);
    }
  }

  const Workload& workload_;
  const std::vector<Activity>& activities_;
  const std::vector<int>& by_urgency_;
  const std::vector<int> ranks_;
  const ListRule rule_;
  Simulator simulator_;
  std::optional<Headroom> headroom_;
  std::vector<size_t> waiting_;
  std::vector<bool> placed_;
  int first_ = 0;  // that is not placed
  Ranks work_, arrived_;
  std::set<std::pair<double, int>> travelling_;  // dones, by their time of arrival
  std::array<LinkQueue, kLinks> links_;
  NodeOrder order_;
};

}  // namespace

Workload Workload::reversed() const {
  Workload result{graph.reversed(), activities, in_flight_limit};
  for (Activity& activity : result.activities) {
    if (activity.kind != Kind::kWork) activity.kind = activity.kind == Kind::kStart ? Kind::kDone : Kind::kStart;
  }
  return result;
}

NodeOrder list_schedule(const Workload& workload, const std::vector<int>& by_urgency, const ListRule& rule,
                        const MemoryBound& bound) {
  return ListScheduler(workload, by_urgency, rule, bound).run();
}

}  // namespace stretto
