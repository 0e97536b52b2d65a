#include "schedule/estimate.h"

#include <unordered_map>

#include "schedule/memory_report.h"
#include "schedule/pricing.h"

namespace stretto {
namespace {

// One simulated run of one computation, by group.
struct Replay {
  std::vector<Activity> activities;
  std::vector<double> reached, began, ended;  // the first two differ by a wait for a link
  std::vector<double> arrival, blame;         // of starts
  std::vector<int> ahead;                     // the start last issued before it, or -1
  std::vector<bool> critical;
  std::vector<int64_t> bytes;

  explicit Replay(const TaskTree& tree)
      : activities(activities_of(tree, tree.order)),
        blame(activities.size()),
        critical(activities.size()),
        bytes(temporaries_over_time(tree)) {
    Simulator simulator(activities);
    simulator.blame(blame);
    int last_start = -1;
    for (int node = 0; node < activities.size(); ++node) {
      reached.push_back(simulator.now());
      simulator.step(node);
      began.push_back(simulator.began());
      ended.push_back(simulator.now());
      arrival.push_back(simulator.arrival(node));
      ahead.push_back(last_start);
      if (activities[node].kind == Activity::Kind::kStart) last_start = node;
    }
    mark_critical_path(find_dependencies(tree.graph, tree.order, tree.is_loop_body));
  }

  void mark_critical_path(const Dependencies& graph) {
    const std::vector<double> chains = longest_chains(graph, activities);
    for (std::vector<int> choices = graph.given_order(); !choices.empty();) {
      const int node = *std::ranges::max_element(choices, {}, [&](int choice) { return chains[choice]; });
      critical[node] = true;
      choices = graph.after[node];
    }
  }
};

// Where a run of a computation lies in the whole.
struct Frame {
  double start = 0;
  double stretch = 1;  // transfers of outer computations slow it
  int depth = 0;
  bool critical = true;
  int64_t outer_bytes = 0;

  double at(double seconds) const { return start + stretch * seconds; }
};

class Estimator {
 public:
  Estimate run(const TaskTree& tree, int64_t most_spans) {
    const Totals& totals = tree.totals;
    // The bound and the time are sums in different orders, so rounding could put them the wrong way round.
    estimate_.step_seconds = std::max(totals.seconds, totals.lower_bound_seconds());
    estimate_.compute_seconds = totals.compute_seconds;
    estimate_.communication_seconds = totals.communication_seconds;
    estimate_.exposed_seconds = tree.has_collectives ? estimate_.step_seconds - totals.compute_seconds : 0;
    estimate_.busiest_link_seconds = totals.busiest_link_seconds();
    estimate_.critical_path_seconds = totals.critical_path_seconds;
    estimate_.lower_bound_seconds = totals.lower_bound_seconds();
    estimate_.peak_bytes = peak_bytes(tree);
    estimate_.live_at_peak = live_at_peak(tree);
    add_collectives(tree, 1);
    if (most_spans > 0) {
      most_trips_ = static_cast<double>(most_spans);
      while (most_trips_ > 1 && count_spans(tree) > static_cast<double>(most_spans))
        most_trips_ = static_cast<double>(static_cast<int64_t>(most_trips_ * 0.8));
      add_spans(tree, {.outer_bytes = fixed_bytes(tree)});
    }
    return std::move(estimate_);
  }

 private:
  const Replay& replay_of(const TaskTree& tree) { return replays_.try_emplace(&tree, tree).first->second; }

  void add_collectives(const TaskTree& tree, double runs) {
    if (!tree.has_collectives) return;
    const Replay& replay = replay_of(tree);
    for (int node = 0; node < tree.order.size(); ++node) {
      const Job& job = tree.jobs[tree.order[node][0]];
      for (const auto& [body, count] : runs_of(job)) add_collectives(*body, runs * count);
      if (job.kind != Job::Kind::kStart) continue;
      const bool is_async = tree.order[node].size() == 1;
      const double end = is_async ? replay.arrival[node] : replay.ended[node];
      estimate_.collectives.push_back({job.instruction, job.transfer, runs, is_async,
                                       runs * (end - replay.reached[node]),
                                       runs * (is_async ? replay.blame[node] : job.transfer.seconds())});
    }
  }

  double count_spans(const TaskTree& tree) const {
    double count = 0;
    for (const Job& job : tree.jobs) {
      count += 1;
      for (const auto& [body, runs] : runs_of(job)) count += 1 + std::min(runs, most_trips_) * (1 + count_spans(*body));
    }
    return count;
  }

  void add_spans(const TaskTree& tree, const Frame& frame) {
    const Replay& replay = replay_of(tree);
    for (int node = 0; node < tree.order.size(); ++node) {
      const std::vector<int>& group = tree.order[node];
      const Job& job = tree.jobs[group[0]];
      const double began = replay.began[node], ended = replay.ended[node];
      const bool critical = frame.critical && replay.critical[node];
      const auto add = [&](const Job& of, Span::Kind kind, double start, double end) {
        if (end <= start) return;
        estimate_.timeline.push_back({of.instruction, kind, frame.at(start), frame.at(end), frame.depth,
                                      of.transfer.link, critical && (kind != Span::Kind::kWait || &of == &job)});
      };
      if (replay.ahead[node] >= 0)
        add(tree.jobs[tree.order[replay.ahead[node]][0]], Span::Kind::kWait, replay.reached[node], began);
      add_sample(frame.at(replay.reached[node]), frame.outer_bytes + replay.bytes[node]);
      if (job.kind == Job::Kind::kKernel) {
        // The members of a group interleave, and are shown in turn.
        const double alone = replay.activities[node].work.seconds;
        double start = began;
        for (int task : group) {
          const double seconds = alone > 0 ? tree.jobs[task].kernel.seconds / alone * (ended - began) : 0;
          add(tree.jobs[task], Span::Kind::kKernel, start, start + seconds);
          start += seconds;
        }
      } else if (job.kind == Job::Kind::kControl) {
        add(job, Span::Kind::kControl, began, ended);
        const double alone = replay.activities[node].work.seconds;
        const int64_t bytes = frame.outer_bytes + replay.bytes[node] - tree.graph.values[job.scratch].bytes;
        const double stretch = frame.stretch * (alone > 0 ? (ended - began) / alone : 1);
        add_bodies(job, {frame.at(began), stretch, frame.depth + 1, critical, bytes}, frame.at(ended));
      } else {
        const double arrival = group.size() > 1 ? ended : replay.arrival[node];
        if (job.kind == Job::Kind::kStart) add(job, Span::Kind::kTransfer, began, arrival);
        add(job, Span::Kind::kWait, began, ended);
      }
    }
  }

  void add_bodies(const Job& job, Frame frame, double end) {
    const std::vector<BodyRuns> runs = runs_of(job);
    for (int64_t trip = 0; !runs.empty() && static_cast<double>(trip) < runs[0].count; ++trip) {
      if (static_cast<double>(trip) >= most_trips_ || end <= frame.start) {
        if (end > frame.start)
          estimate_.timeline.push_back({job.instruction, Span::Kind::kElided, frame.start, end, frame.depth});
        return;
      }
      for (const auto& [body, count] : runs) {
        if (static_cast<double>(trip) >= count) continue;
        add_spans(*body, frame);
        frame.start = frame.at(body->totals.seconds);
      }
    }
  }

  void add_sample(double seconds, int64_t bytes) {
    std::vector<MemorySample>& samples = estimate_.memory;
    if (!samples.empty()) seconds = std::max(seconds, samples.back().seconds);
    if (samples.empty() || samples.back().bytes != bytes) samples.push_back({seconds, bytes});
  }

  std::unordered_map<const TaskTree*, Replay> replays_;
  double most_trips_ = 1;  // of each loop that are spelt out
  Estimate estimate_;
};

}  // namespace

Estimate estimate_of(const TaskTree& tree, int64_t most_spans) { return Estimator().run(tree, most_spans); }

}  // namespace stretto
