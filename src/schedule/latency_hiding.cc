#include "schedule/latency_hiding.h"

#include "schedule/random_stream.h"
#include "schedule/urgency.h"
#include "schedule/windows.h"

namespace stretto {
namespace {

using Kind = Activity::Kind;

// An order's score is its time, with small weights that decide between orders of nearly equal time. Prices are never
// exact, so its times on a slower and on a faster network count too. Twice the memory is worth kMemoryWeight of the
// time.
constexpr double kSlowdown = 2, kSlowWeight = 0.03, kFastWeight = 0.03;
constexpr double kMemoryWeight = 0.001;
constexpr double kEmptyWindowWeight = 0.01;
constexpr double kSafeMargin = 4;  // of slack around a transfer, as a multiple of its time
constexpr double kLeastGain = 1e-5;
constexpr double kRounding = 1e-12;

// A step is one node of one simulated order. The counts of steps are for a whole program.
struct Budget {
  size_t rules;
  int round_trips;    // backwards and forwards, for each rule
  double list_steps;  // no further rule is begun beyond these
  double move_steps;
  int64_t moves_per_node;  // in all, and
  int64_t stale_per_node;  // since the last gain
};

constexpr Budget kBudgets[] = {{2, 1, 2e5, 0, 0, 0}, {3, 2, 4e5, 3e5, 20, 10}, {6, 4, 1e6, 8e6, 200, 60}};
constexpr ListRule kRules[] = {
    {}, {0.5, true}, {0.5}, {0, false, kSlowdown}, {0.1, true, kSlowdown}, {0, false, 1 / kSlowdown}};

struct Candidate {
  NodeOrder order;
  double seconds = kNever;
  double score = kNever;  // stays so if it breaks a limit
  int64_t excess_bytes = 0;
};

class Search {
 public:
  Search(const HidingProblem& problem, Effort effort)
      : problem_(problem),
        forwards_(problem.workload),
        backwards_(forwards_.reversed()),
        budget_(kBudgets[static_cast<int>(effort)]),
        profile_(problem.memory.profile()),
        given_peak_(problem.memory.use(forwards_.graph.given_order()).peak),
        spares_(given_peak_ - std::ranges::max(profile_.during)),
        simulator_(forwards_.activities),
        slow_simulator_(forwards_.activities, kSlowdown),
        fast_simulator_(forwards_.activities, 1 / kSlowdown) {
    for (int node = 0; node < forwards_.graph.size(); ++node) {
      const int64_t given = profile_.taken[node] > 0 ? profile_.during[node] + spares_ : given_peak_;
      allowed_.push_back(std::max(problem.memory_limit, given));
    }
  }

  HidingResult run() {
    const Candidate given = judge(forwards_.graph.given_order());
    const std::vector<int> critical = by_critical_path(forwards_);
    const Candidate plain = listed(critical, {});
    most_seconds_ = std::min(given.seconds, plain.score < kNever ? plain.seconds : kNever);
    offer(given);
    // Of equally good orders the first stays, so those nearest to the given one go first.
    const std::vector<int> urgencies[] = {by_deadline(forwards_), by_transfer_fed(forwards_), critical};
    for (const ListRule& rule : std::span(kRules).first(budget_.rules)) {
      for (const std::vector<int>& urgency : urgencies) offer_widened(listed(urgency, rule));
      offer(plain);
      pass_back_and_forth(rule);
      if (static_cast<double>(evaluations_ * forwards_.graph.size()) > budget_.list_steps * problem_.share) break;
    }
    try_moves();
    offer_widened(Candidate(best_));
    fit_windows();
    return {std::move(best_.order), best_.seconds, most_seconds_, evaluations_};
  }

 private:
  // What cannot score below `threshold` is dropped as soon as that is clear.
  Candidate judge(NodeOrder order, double threshold = kNever) {
    ++evaluations_;
    Candidate candidate{std::move(order)};
    const double seconds = candidate.seconds = simulator_.run(candidate.order);
    if (simulator_.most_in_flight() > forwards_.in_flight_limit || seconds * (1 + kSlowWeight) > threshold)
      return candidate;
    const double time = seconds + kSlowWeight * slow_simulator_.run(candidate.order) +
                        kFastWeight * fast_simulator_.run(candidate.order);
    if (time > threshold) return candidate;
    const int64_t peak = problem_.memory.use(candidate.order, allowed_, candidate.excess_bytes).peak;
    if (candidate.excess_bytes > 0) return candidate;
    const double growth = std::max(static_cast<double>(peak - given_peak_), 0.0) / static_cast<double>(peak + 1);
    candidate.score = time * (1 + 2 * kMemoryWeight * growth + kEmptyWindowWeight * empty_windows(candidate.order));
    return candidate;
  }

  // As a share of those that should not be.
  double empty_windows(const NodeOrder& order) const {
    if (problem_.must_overlap.empty()) return 0;
    std::vector<int> work_before(order.size());
    int count = 0;
    for (int node : order) work_before[node] = count += forwards_.activities[node].work.compute_seconds > 0 ? 1 : 0;
    const auto is_empty = [&](int start) {
      return work_before[start] == work_before[forwards_.activities[start].partner];
    };
    return static_cast<double>(std::ranges::count_if(problem_.must_overlap, is_empty)) /
           static_cast<double>(problem_.must_overlap.size());
  }

  bool offer(const Candidate& candidate) {
    const bool gains = candidate.score < best_.score * (1 - kLeastGain);
    if (!gains || candidate.seconds > most_seconds_ * (1 + kRounding)) return false;
    best_ = candidate;
    return true;
  }

  void offer_widened(const Candidate& candidate) {
    constexpr double kPromising = 1.05;
    offer(candidate);
    if (candidate.excess_bytes > 0 || candidate.seconds > best_.seconds * kPromising) return;
    for (double reach : {1.0, kSafeMargin}) offer(judge(widened(candidate.order, reach), best_.score));
  }

  // A done long after its transfer only holds on to memory. But one that the simulator finds just in time makes a real
  // device wait for every hiccup of its peers, so some slack is worth a little memory.
  void fit_windows() {
    const auto take = [&](NodeOrder order, double tolerance) {
      Candidate other = judge(std::move(order));
      if (other.seconds > best_.seconds * (1 + kRounding) || other.score > best_.score * (1 + tolerance)) return false;
      best_ = std::move(other);
      return true;
    };
    take(advance_dones(forwards_, best_.order, kSafeMargin), kRounding);
    for (double reach : {kSafeMargin, kSafeMargin / 2}) {
      if (take(defer_dones(forwards_, best_.order, reach), kMemoryWeight / 2)) return;
    }
  }

  NodeOrder widened(const NodeOrder& order, double reach) const {
    NodeOrder result = defer_dones(forwards_, order, reach);
    std::ranges::reverse(result);
    result = defer_dones(backwards_, result, reach);
    std::ranges::reverse(result);
    return result;
  }

  // The bound slows the list scheduler, so it is left off until it is needed. It is not exact, and may need tightening.
  Candidate listed(const std::vector<int>& urgency, const ListRule& rule) {
    if (!is_bounded_) {
      Candidate candidate = judge(list_schedule(forwards_, urgency, rule));
      if (candidate.excess_bytes == 0) return candidate;
      is_bounded_ = true;
    }
    MemoryBound bound{&profile_, problem_.memory_limit - spares_};
    for (int attempt = 0;; ++attempt) {
      Candidate candidate = judge(list_schedule(forwards_, urgency, rule, bound));
      if (candidate.excess_bytes == 0 || attempt == 2) return candidate;
      bound.bytes -= candidate.excess_bytes << attempt;
    }
  }

  // A schedule made backwards tells how late each node can be, which is its true urgency going forwards.
  void pass_back_and_forth(const ListRule& rule) {
    NodeOrder order = best_.order;
    for (int trip = 0; trip < budget_.round_trips; ++trip) {
      const NodeOrder late = list_schedule(backwards_, by_latest_end(forwards_, order, rule.slowdown), rule);
      offer_widened(judge({late.rbegin(), late.rend()}));
      const Candidate early = listed(by_latest_end(backwards_, late, rule.slowdown), rule);
      offer_widened(early);
      if (early.order == order) return;
      order = early.order;
    }
  }

  // Accepts moves that lose a little, and less as the budget runs out.
  void try_moves() {
    constexpr double kCloseEnough = 1.001, kTolerance = 0.4;
    const int64_t nodes = forwards_.graph.size();
    const auto steps = static_cast<int64_t>(budget_.move_steps * problem_.share);
    const int64_t moves = std::min(budget_.moves_per_node * nodes, steps / nodes);
    if (moves < nodes) return;  // too few to matter
    const double goal = least_seconds() * kCloseEnough;
    Candidate current = best_;
    std::vector<int> stalls = stalls_in(current.order);
    for (int64_t move = 0, last_gain = 0; move < moves && best_.seconds > goal; ++move) {
      if (move - last_gain > budget_.stale_per_node * nodes) return;
      const double left = 1 - static_cast<double>(move) / static_cast<double>(moves);
      const double slack = kTolerance * left * random_.fraction() * random_.fraction() / static_cast<double>(nodes);
      const double threshold = std::min(current.score * (1 + kRounding), best_.score * (1 + slack)) * (1 + slack);
      NodeOrder order = neighbour(current.order, stalls);
      if (order == current.order) continue;
      Candidate candidate = judge(std::move(order), threshold);
      if (candidate.score > threshold) continue;
      if (offer(candidate)) last_gain = move;
      current = std::move(candidate);
      stalls = stalls_in(current.order);
    }
  }

  // The lower bound, with the cores' share of transfers counted as compute.
  double least_seconds() const {
    double busy = 0;
    for (const Activity& activity : forwards_.activities) {
      busy += activity.work.seconds;
      if (activity.kind == Kind::kStart) busy += activity.issue_seconds + activity.core_share * activity.wire_seconds;
    }
    return std::max(busy, simulate(forwards_.graph, forwards_.activities).lower_bound_seconds());
  }

  // The places of the dones at which the device waits.
  std::vector<int> stalls_in(const NodeOrder& order) {
    std::vector<int> stalls;
    simulator_.restart();
    for (int place = 0; place < order.size(); ++place) {
      simulator_.step(order[place]);
      const bool is_done = forwards_.activities[order[place]].kind == Kind::kDone;
      if (is_done && simulator_.now() > simulator_.began()) stalls.push_back(place);
    }
    return stalls;
  }

  NodeOrder neighbour(NodeOrder order, const std::vector<int>& stalls) {
    const int last = static_cast<int>(order.size()) - 1;
    const int distance = random_.distance(order.size());
    const int stall = stalls.empty() ? -1 : stalls[random_.below(stalls.size())];
    const int any = random_.below(order.size());
    switch (random_.below(stall < 0 ? 2 : 5)) {
      case 0:
        shift(forwards_.graph, order, any, std::max(any - distance, 0));
        break;
      case 1:
        shift(forwards_.graph, order, any, std::min(any + distance, last));
        break;
      case 2:  // wait later
        shift(forwards_.graph, order, stall, std::min(stall + distance, last));
        break;
      case 3:  // fill the wait
        shift(forwards_.graph, order, std::min(stall + distance, last), stall);
        break;
      default:  // start sooner
        const auto start = static_cast<int>(position_of(order, forwards_.activities[order[stall]].partner));
        shift(forwards_.graph, order, start, std::max(start - distance, 0));
    }
    return random_.below(2) == 0 ? order : widened(order, random_.below(2) == 0 ? 1 : 1e6);
  }

  const HidingProblem& problem_;
  const Workload& forwards_;
  const Workload backwards_;
  const Budget budget_;
  const MemoryModel::Profile profile_;
  const int64_t given_peak_, spares_;
  Dims allowed_;  // by node
  Simulator simulator_, slow_simulator_, fast_simulator_;
  RandomStream random_;
  bool is_bounded_ = false;
  double most_seconds_ = kNever;
  Candidate best_;
  int64_t evaluations_ = 0;
};

}  // namespace

HidingResult hide_latency(const HidingProblem& problem, Effort effort) { return Search(problem, effort).run(); }

}  // namespace stretto
