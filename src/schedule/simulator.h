// One device running an order of nodes. The device does one thing at a time. Each link carries one transfer at a time,
// in the order of their starts, and a transfer on the wire takes a share of the device's cores from its kernels.
#pragma once

#include <array>
#include <limits>

#include "cost/cost_model.h"
#include "schedule/dependencies.h"

namespace stretto {

constexpr int kLinks = 2;
constexpr double kNever = std::numeric_limits<double>::infinity();
using ByLink = std::array<double, kLinks>;

// Of a run of nodes that leaves nothing in flight.
struct Totals {
  double seconds = 0;
  double compute_seconds = 0;
  double communication_seconds = 0;
  double critical_path_seconds = 0;
  ByLink link_seconds = {};
  ByLink first_use = {kNever, kNever};  // when it first needs each link
  int most_in_flight = 0;

  double busiest_link_seconds() const { return std::max(link_seconds[0], link_seconds[1]); }
  double lower_bound_seconds() const {
    return std::max({compute_seconds, busiest_link_seconds(), critical_path_seconds});
  }
};

// What a node does.
struct Activity {
  // Work is whatever keeps the device until it ends: kernels, a loop, a synchronous collective.
  enum class Kind : uint8_t { kWork, kStart, kDone };

  Kind kind = Kind::kWork;
  int link = 0;
  int partner = -1;  // a start's done, and a done's start
  // The phases of a transfer, in their order. Start and done both have them.
  double issue_seconds = 0, wire_seconds = 0, latency_seconds = 0;
  double core_share = 0;  // during the wire time
  Totals work;

  static Activity kernel(double seconds);
  static Activity synchronous(const TransferCost& cost);
  static Activity transfer(Kind kind, int partner, const TransferCost& cost);

  double transfer_seconds() const { return issue_seconds + wire_seconds + latency_seconds; }
  // What it adds to any chain of dependencies through it, under any schedule.
  double least_seconds() const { return kind == Kind::kStart ? transfer_seconds() : work.lower_bound_seconds(); }
};

class Simulator {
 public:
  // Transfers take `slowdown` times as long as they are priced at.
  explicit Simulator(const std::vector<Activity>& activities, double slowdown = 1);

  void restart();
  void step(int node);
  // From the beginning. Returns the time at the end.
  double run(const NodeOrder& order);

  double now() const { return now_; }
  // When the last node began, after any wait for a link.
  double began() const { return began_; }
  double link_free(int link) const { return links_[link].free; }
  double arrival(int start) const { return arrivals_[start]; }
  int in_flight() const { return in_flight_; }
  int most_in_flight() const { return most_in_flight_; }

  // From now on, adds the time that each transfer costs the device to its start's entry.
  void blame(std::vector<double>& seconds) { blame_ = &seconds; }

 private:
  struct Burst {
    double begin, end, core_share;
    int start;
  };
  struct LinkState {
    double free = 0;
    int last_start = -1;
    std::vector<Burst> bursts;
    size_t current = 0;  // the first that may not have ended
  };

  void begin_transfer(int node);
  void do_work(const Totals& work);
  void compute(double seconds);
  void wait_until(double time, int start);

  const std::vector<Activity>& activities_;
  const double slowdown_;
  std::vector<double> arrivals_;
  std::array<LinkState, kLinks> links_;
  double now_ = 0, began_ = 0;
  double cores_free_ = 0;  // when the last burst ends
  int in_flight_ = 0, most_in_flight_ = 0;
  std::vector<double>* blame_ = nullptr;
};

// By node: the longest chain of dependencies that begins with it.
std::vector<double> longest_chains(const Dependencies& graph, const std::vector<Activity>& activities);

// Of the nodes in their given order.
Totals simulate(const Dependencies& graph, const std::vector<Activity>& activities);

}  // namespace stretto
