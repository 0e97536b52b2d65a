#include "schedule/urgency.h"

namespace stretto {
namespace {

using Kind = Activity::Kind;

// Lowers each node's key to that of what follows it, less `lead`.
template <typename Lead>
std::vector<int> by_inherited(const Dependencies& graph, std::vector<double> keys, const Lead& lead) {
  for (int node = graph.size(); node-- > 0;) {
    for (int next : graph.after[node]) keys[node] = std::min(keys[node], keys[next] - lead(node));
  }
  return sorted_by(keys);
}

}  // namespace

std::vector<int> by_critical_path(const Workload& workload) {
  std::vector<double> keys = longest_chains(workload.graph, workload.activities);
  for (double& key : keys) key = -key;
  return sorted_by(keys);
}

std::vector<int> by_deadline(const Workload& workload) {
  std::vector<double> keys;
  double clock = 0;
  for (const Activity& activity : workload.activities) {
    keys.push_back(activity.kind == Kind::kWork ? clock : kNever);
    clock += activity.work.seconds;
  }
  for (double& key : keys) key = std::min(key, clock);
  return by_inherited(workload.graph, keys, [&](int node) { return workload.activities[node].least_seconds(); });
}

std::vector<int> by_transfer_fed(const Workload& workload) {
  const std::vector<int> ranks = places_in(by_deadline(workload));
  std::vector<double> keys;
  for (const Activity& activity : workload.activities) {
    const bool transfers = activity.kind == Kind::kStart || activity.work.most_in_flight > 0;
    keys.push_back(transfers ? ranks[keys.size()] : kNever);
  }
  return by_inherited(workload.graph, keys, [](int) { return 0.0; });
}

std::vector<int> by_latest_end(const Workload& workload, const NodeOrder& order, double slowdown) {
  Simulator simulator(workload.activities, slowdown);
  std::vector<double> ends(order.size());
  for (int node : order) {
    simulator.step(node);
    const Activity& activity = workload.activities[node];
    ends[node] = activity.kind == Kind::kDone ? simulator.arrival(activity.partner) : simulator.now();
  }
  const std::vector<int> places = places_in(order);
  std::vector<int> nodes = order;
  std::ranges::sort(nodes, std::greater(), [&](int node) { return std::pair(ends[node], places[node]); });
  return nodes;
}

}  // namespace stretto
