#include "schedule/windows.h"

#include <set>

namespace stretto {
namespace {

using Kind = Activity::Kind;

// The dones of each link keep their order, so that in a reversed workload the starts do.
class Deferrer {
 public:
  Deferrer(const Workload& workload, double reach) : workload_(workload), reach_(reach), held_(workload.graph.size()) {}

  NodeOrder run(const NodeOrder& order) {
    for (int node : order) {
      const Activity& activity = workload_.activities[node];
      if (activity.kind == Kind::kDone) {
        held_[node] = true;
        queues_[activity.link].dones.emplace_back(node, clock_ + reach_ * activity.transfer_seconds());
        continue;
      }
      release_for(node);
      order_.push_back(node);
      clock_ += activity.work.seconds;
      if (activity.kind == Kind::kStart) ++in_flight_;
    }
    for (Queue& queue : queues_) {
      while (!queue.empty()) release(queue);
    }
    return std::move(order_);
  }

 private:
  struct Queue {
    std::vector<std::pair<int, double>> dones;  // with the time up to which each is held
    size_t next = 0;

    bool empty() const { return next == dones.size(); }
  };

  void release_for(int node) {
    const Activity& activity = workload_.activities[node];
    for (int needed : workload_.graph.before[node]) {
      while (held_[needed]) release(queues_[workload_.activities[needed].link]);
    }
    const int room = workload_.in_flight_limit - (activity.kind == Kind::kStart ? 1 : activity.work.most_in_flight);
    for (int link = 0; link < kLinks; ++link) {
      Queue& queue = queues_[link];
      const bool uses_link = activity.work.first_use[link] < kNever;
      while (!queue.empty() && (uses_link || in_flight_ > room || queue.dones[queue.next].second < clock_))
        release(queue);
    }
  }

  void release(Queue& queue) {
    held_[order_.emplace_back(queue.dones[queue.next++].first)] = false;
    --in_flight_;
  }

  const Workload& workload_;
  const double reach_;
  std::vector<bool> held_;
  std::array<Queue, kLinks> queues_;
  double clock_ = 0;  // of work alone
  int in_flight_ = 0;
  NodeOrder order_;
};

}  // namespace

NodeOrder defer_dones(const Workload& workload, const NodeOrder& order, double reach) {
  return Deferrer(workload, reach).run(order);
}

NodeOrder advance_dones(const Workload& workload, const NodeOrder& order, double slowdown) {
  Simulator simulator(workload.activities, slowdown);
  std::set<std::pair<double, int>> travelling;  // dones, by their time of arrival
  NodeOrder result;
  for (int node : order) {
    const Activity& activity = workload.activities[node];
    if (activity.kind == Kind::kDone && travelling.erase({simulator.arrival(activity.partner), node}) == 0) continue;
    simulator.step(result.emplace_back(node));
    if (activity.kind == Kind::kStart) travelling.emplace(simulator.arrival(node), activity.partner);
    if (activity.work.compute_seconds == 0) continue;
    for (; !travelling.empty() && travelling.begin()->first <= simulator.now(); travelling.erase(travelling.begin()))
      simulator.step(result.emplace_back(travelling.begin()->second));
  }
  return result;
}

}  // namespace stretto
