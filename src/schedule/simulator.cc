#include "schedule/simulator.h"

#include "base/cancellation.h"

namespace stretto {

Activity Activity::kernel(double seconds) {
  return {.work = {.seconds = seconds, .compute_seconds = seconds, .critical_path_seconds = seconds}};
}

Activity Activity::synchronous(const TransferCost& cost) {
  const Activity start = transfer(Kind::kStart, -1, cost);
  Totals work{.seconds = cost.seconds(),
              .communication_seconds = cost.seconds(),
              .critical_path_seconds = cost.seconds(),
              .most_in_flight = 1};
  work.link_seconds[start.link] = cost.wire_seconds;
  work.first_use[start.link] = start.issue_seconds;
  return {.link = start.link, .work = work};
}

// The cores' part is spread over the wire time. What exceeds that is the part of the latency spent issuing it.
Activity Activity::transfer(Kind kind, int partner, const TransferCost& cost) {
  const double on_wire = std::min(cost.core_seconds, cost.wire_seconds);
  const double issue = std::min(cost.core_seconds - on_wire, cost.latency_seconds);
  return {.kind = kind,
          .link = static_cast<int>(cost.link),
          .partner = partner,
          .issue_seconds = issue,
          .wire_seconds = cost.wire_seconds,
          .latency_seconds = cost.latency_seconds - issue,
          .core_share = on_wire > 0 ? on_wire / cost.wire_seconds : 0};
}

Simulator::Simulator(const std::vector<Activity>& activities, double slowdown)
    : activities_(activities), slowdown_(slowdown), arrivals_(activities.size()) {}

void Simulator::restart() {
  stop_if_cancelled();
  for (LinkState& link : links_) {
    link.free = 0;
    link.current = 0;
    link.bursts.clear();
  }
  now_ = cores_free_ = 0;
  in_flight_ = most_in_flight_ = 0;
}

double Simulator::run(const NodeOrder& order) {
  restart();
  for (int node : order) step(node);
  return now_;
}

void Simulator::step(int node) {
  const Activity& activity = activities_[node];
  began_ = now_;
  switch (activity.kind) {
    case Activity::Kind::kWork:
      return do_work(activity.work);
    case Activity::Kind::kStart:
      return begin_transfer(node);
    case Activity::Kind::kDone:
      --in_flight_;
      return wait_until(arrivals_[activity.partner], activity.partner);
  }
}

void Simulator::begin_transfer(int node) {
  const Activity& transfer = activities_[node];
  compute(transfer.issue_seconds);
  if (blame_ != nullptr) (*blame_)[node] += transfer.issue_seconds;
  LinkState& link = links_[transfer.link];
  const double begin = std::max(now_, link.free);
  link.free = begin + transfer.wire_seconds * slowdown_;
  link.last_start = node;
  arrivals_[node] = link.free + transfer.latency_seconds * slowdown_;
  most_in_flight_ = std::max(most_in_flight_, ++in_flight_);
  if (transfer.core_share == 0) return;
  link.bursts.push_back({begin, link.free, transfer.core_share / slowdown_, node});
  cores_free_ = std::max(cores_free_, link.free);
}

// The transfers inside the work queue behind those in flight.
void Simulator::do_work(const Totals& work) {
  if (work.most_in_flight == 0) return compute(work.seconds);
  most_in_flight_ = std::max(most_in_flight_, in_flight_ + work.most_in_flight);
  for (int link = 0; link < kLinks; ++link)
    wait_until(links_[link].free - work.first_use[link], links_[link].last_start);
  began_ = now_;
  compute(work.seconds);
}

void Simulator::compute(double seconds) {
  while (seconds > 0 && now_ < cores_free_) {
    double until = cores_free_, taken = 0;
    std::array<const Burst*, kLinks> active = {};
    for (int i = 0; i < kLinks; ++i) {
      LinkState& link = links_[i];
      while (link.current < link.bursts.size() && link.bursts[link.current].end <= now_) ++link.current;
      if (link.current == link.bursts.size()) continue;
      const Burst& burst = link.bursts[link.current];
      until = std::min(until, burst.begin > now_ ? burst.begin : burst.end);
      if (burst.begin > now_) continue;
      active[i] = &burst;
      taken += burst.core_share;
    }
    const double rate = std::max(1 - taken, 0.0);
    const bool ends = rate * (until - now_) >= seconds;
    const double elapsed = ends ? seconds / rate : until - now_;
    for (const Burst* burst : active) {
      if (blame_ != nullptr && burst != nullptr)
        (*blame_)[burst->start] += elapsed * burst->core_share / std::max(taken, 1.0);
    }
    seconds = ends ? 0 : seconds - rate * elapsed;
    now_ = ends ? now_ + elapsed : until;
  }
  now_ += seconds;
}

void Simulator::wait_until(double time, int start) {
  if (time <= now_) return;
  if (blame_ != nullptr) (*blame_)[start] += time - now_;
  now_ = time;
}

std::vector<double> longest_chains(const Dependencies& graph, const std::vector<Activity>& activities) {
  std::vector<double> chains(graph.size());
  for (int node = graph.size(); node-- > 0;) {
    for (int next : graph.after[node]) chains[node] = std::max(chains[node], chains[next]);
    chains[node] += activities[node].least_seconds();
  }
  return chains;
}

Totals simulate(const Dependencies& graph, const std::vector<Activity>& activities) {
  Totals totals;
  Simulator simulator(activities);
  for (int node = 0; node < graph.size(); ++node) {
    simulator.step(node);
    const Activity& activity = activities[node];
    totals.compute_seconds += activity.work.compute_seconds;
    totals.communication_seconds += activity.work.communication_seconds;
    for (int link = 0; link < kLinks; ++link) {
      totals.link_seconds[link] += activity.work.link_seconds[link];
      totals.first_use[link] = std::min(totals.first_use[link], simulator.began() + activity.work.first_use[link]);
    }
    if (activity.kind != Activity::Kind::kStart) continue;
    totals.communication_seconds += activity.transfer_seconds();
    totals.link_seconds[activity.link] += activity.wire_seconds;
    totals.first_use[activity.link] = std::min(totals.first_use[activity.link], simulator.now());
  }
  totals.seconds = simulator.now();
  totals.most_in_flight = simulator.most_in_flight();
  for (double chain : longest_chains(graph, activities))
    totals.critical_path_seconds = std::max(totals.critical_path_seconds, chain);
  return totals;
}

}  // namespace stretto
