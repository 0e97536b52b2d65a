#include "schedule/scheduler.h"

#include "schedule/latency_hiding.h"
#include "schedule/memory_orders.h"
#include "schedule/memory_report.h"
#include "schedule/pricing.h"

namespace stretto {
namespace {

using Timing = Collective::Timing;

// The program's own order keeps producers near their consumers, so another must save this much to replace it.
constexpr int64_t kLeastSavedBytes = 256 << 10;
constexpr int64_t kLeastSavedDivisor = 20;
constexpr double kRerunFactor = 0.9;
constexpr int64_t kBoundless = int64_t{1} << 60;

Dependencies dependencies_of(const TaskTree& tree, const TaskOrder& order) {
  return find_dependencies(tree.graph, order, tree.is_loop_body);
}

void size_scratch(TaskTree& tree) {
  for (const Job& job : tree.jobs) {
    if (job.kind == Job::Kind::kControl) tree.graph.values[job.scratch].bytes = lay_out_scratch(job).bytes;
  }
}

void time_order(TaskTree& tree) {
  if (tree.is_priced) tree.totals = simulate(dependencies_of(tree, tree.order), activities_of(tree, tree.order));
}

void adopt(TaskTree& tree, TaskOrder order) {
  tree.order = std::move(order);
  plan_buffers(tree);
  time_order(tree);
}

// Orders are compared by the buffers really planned for them, fragmentation included.
void choose_memory_order(TaskTree& tree, std::string_view choice, bool every_byte_counts) {
  plan_buffers(tree);
  const int64_t given_bytes = tree.buffers.temporary_bytes();
  const bool searches = choice == "kBrkga";
  const bool takes_best = searches || choice == "kDefault";
  const int64_t margin =
      every_byte_counts || searches ? 0 : std::max(kLeastSavedBytes, given_bytes / kLeastSavedDivisor);
  if (takes_best && given_bytes <= margin) return;

  const TaskOrder groups = tree.order;
  const Dependencies graph = dependencies_of(tree, groups);
  const MemoryModel memory(tree.graph, groups, tree.is_loop_body);
  const MemoryModel::Profile profile = memory.profile();
  std::vector<NodeOrder> orders = {graph.given_order()};
  int64_t bytes_to_beat = takes_best ? given_bytes - margin : INT64_MAX;
  const auto consider = [&](std::string_view name, const auto& make) {
    if (!takes_best && name != choice) return;
    NodeOrder made = make();
    const bool is_new = !contains(orders, made);
    TaskOrder order = reordered(groups, orders.emplace_back(std::move(made)));
    if (takes_best && !is_new) return;
    BufferPlan buffers = assign_buffers(tree.graph, order, tree.is_loop_body);
    if (buffers.temporary_bytes() >= bytes_to_beat) return;
    bytes_to_beat = buffers.temporary_bytes();
    tree.order = std::move(order);
    tree.buffers = std::move(buffers);
    tree.memory_scheduler = name;
  };
  consider("kList", [&] { return list_order(graph, profile); });
  consider("kDfs", [&] { return depth_first_order(graph, profile); });
  consider("kPostOrder", [&] { return post_order(graph); });
  if (searches) consider("kBrkga", [&] { return genetic_order(graph, memory, orders); });
}

// Gives the start and the done a group each, for the collectives that `splits` accepts.
TaskOrder split_collectives(const TaskTree& tree, bool (*splits)(Timing)) {
  TaskOrder order;
  for (const std::vector<int>& group : tree.order) {
    const Job& job = tree.jobs[group[0]];
    if (job.kind == Job::Kind::kStart && splits(job.timing)) {
      for (int task : group) order.push_back({task});
    } else {
      order.push_back(group);
    }
  }
  return order;
}

// A collective that overlaps nothing is synchronous, unless it was told not to be.
TaskOrder join_lone_collectives(const TaskTree& tree, const TaskOrder& order) {
  TaskOrder result;
  int in_flight = 0;
  for (const std::vector<int>& group : order) {
    const Job& job = tree.jobs[group[0]];
    if (job.kind == Job::Kind::kStart && group.size() == 1) ++in_flight;
    const bool ends_all = job.kind == Job::Kind::kDone && --in_flight == 0;
    if (ends_all && job.timing != Timing::kAsynchronous && result.back()[0] == group[0] - 1) {
      result.back().push_back(group[0]);
    } else {
      result.push_back(group);
    }
  }
  return result;
}

struct HidingSettings {
  int in_flight_limit;
  Effort effort;
  double share_per_group;  // of the effort
};

// The computation may take `headroom` bytes more than it does in the memory scheduler's order. A body may also take
// what its caller needs only at other times. Returns the number of evaluations.
int64_t hide_latency_in(TaskTree& tree, int64_t headroom, const HidingSettings& settings) {
  if (!tree.has_collectives) return 0;
  const TaskOrder groups = split_collectives(tree, [](Timing timing) { return timing != Timing::kSynchronous; });
  Dependencies graph = dependencies_of(tree, groups);
  const MemoryModel before(tree.graph, groups, tree.is_loop_body);
  const std::vector<int64_t> during = before.profile().during;
  const int64_t most = std::ranges::max(during);
  int64_t evaluations = 0;
  std::vector<int> must_overlap;
  for (int node = 0; node < groups.size(); ++node) {
    const Job& job = tree.jobs[groups[node][0]];
    if (job.kind == Job::Kind::kStart && job.timing == Timing::kAsynchronous) must_overlap.push_back(node);
    for (const auto& body : job.bodies) evaluations += hide_latency_in(*body, headroom + most - during[node], settings);
  }
  if (groups.size() == tree.order.size()) {
    adopt(tree, groups);
    return evaluations;
  }
  size_scratch(tree);
  const int64_t limit = before.use(graph.given_order()).peak + headroom;
  const HidingProblem problem{{std::move(graph), activities_of(tree, groups), settings.in_flight_limit},
                              MemoryModel(tree.graph, groups, tree.is_loop_body),
                              limit,
                              std::move(must_overlap),
                              settings.share_per_group * static_cast<double>(tree.order.size())};
  const HidingResult result = hide_latency(problem, settings.effort);
  adopt(tree, join_lone_collectives(tree, reordered(groups, result.order)));
  return evaluations + result.evaluations;
}

std::vector<TaskOrder> orders_of(const TaskTree& tree) {
  std::vector<TaskOrder> orders;
  for_each_tree(tree, [&](const TaskTree& part) {
    if (part.has_collectives) orders.push_back(part.order);
  });
  return orders;
}

void restore(TaskTree& tree, const std::vector<TaskOrder>& orders) {
  auto next = orders.begin();
  for_each_tree(tree, [&](TaskTree& part) {
    if (part.has_collectives) adopt(part, *next++);
  });
}

int64_t scaled(int64_t bytes, double factor) {
  return static_cast<int64_t>(std::min(static_cast<double>(bytes) * factor, static_cast<double>(kBoundless)));
}

// Runs the latency-hiding scheduler until the planned buffers are within the limit.
class OverlapAttempts {
 public:
  OverlapAttempts(TaskTree& tree, const Flags& flags, Effort effort, ScheduleLog& log)
      : tree_(tree), log_(log), unscheduled_(orders_of(tree)), reruns_(flags.scheduler_reruns) {
    double groups = 0;
    for (const TaskOrder& order : unscheduled_) groups += static_cast<double>(order.size());
    const int64_t in_flight_limit = std::min<int64_t>(flags.collectives_in_flight.value_or(INT_MAX), INT_MAX);
    settings_ = {static_cast<int>(in_flight_limit), effort, 1 / groups};
  }

  void run() {
    const int64_t room = log_.capacity_bytes - log_.fixed_bytes;
    const int64_t target = std::min(log_.limit_bytes, room);
    std::vector<TaskOrder> smallest;
    int64_t limit = log_.limit_bytes;
    for (int attempt = 0; attempt <= reruns_; ++attempt, limit = scaled(limit, kRerunFactor)) {
      // A limit that no order can meet would only forbid all overlap.
      const int64_t peak = schedule(log_.unscheduled_bytes > room ? log_.unscheduled_bytes : limit);
      log_.attempts.push_back({limit, peak});
      if (log_.kept >= 0 && peak >= log_.attempts[log_.kept].peak_bytes) continue;
      log_.kept = attempt;
      if (peak <= target) return;
      smallest = orders_of(tree_);
    }
    // The smallest stands, unless it crosses a line that the memory scheduler's order does not.
    const int64_t line = log_.unscheduled_bytes <= target ? target : room;
    if (log_.unscheduled_bytes > line || log_.attempts[log_.kept].peak_bytes <= line) return restore(tree_, smallest);
    log_.kept = -1;
    give_up_overlap_down_to(line, std::min(log_.attempts.back().limit_bytes, line));
  }

 private:
  // Returns the peak.
  int64_t schedule(int64_t limit) {
    if (limit != last_limit_) {
      if (last_limit_ >= 0) restore(tree_, unscheduled_);
      log_.evaluations += hide_latency_in(tree_, limit - log_.unscheduled_bytes, settings_);
    }
    last_limit_ = limit;
    return tree_.buffers.arena_bytes;
  }

  // Most of a program lies well below its peak, and can keep its overlap.
  void give_up_overlap_down_to(int64_t line, int64_t limit) {
    settings_.effort = std::min(settings_.effort, Effort::kQuick);
    for (double share : {0.9, 0.75, 0.5}) {
      if (schedule(scaled(limit, share)) <= line) return;
    }
    restore(tree_, unscheduled_);
    for_each_tree(tree_, [](TaskTree& part) {
      adopt(part, split_collectives(part, [](Timing timing) { return timing == Timing::kAsynchronous; }));
    });
  }

  TaskTree& tree_;
  ScheduleLog& log_;
  const std::vector<TaskOrder> unscheduled_;
  const int reruns_;
  HidingSettings settings_{};
  int64_t last_limit_ = -1;
};

}  // namespace

void plan_buffers(TaskTree& tree) {
  size_scratch(tree);
  tree.buffers = assign_buffers(tree.graph, tree.order, tree.is_loop_body);
}

int64_t device_capacity(const CostModel& model, const Flags& flags) {
  return flags.memory_limit_bytes > 0 ? flags.memory_limit_bytes : model.device_memory_bytes();
}

ScheduleLog order_for_memory(TaskTree& tree, const Flags& flags, int64_t capacity_bytes) {
  ScheduleLog log{.capacity_bytes = capacity_bytes, .fixed_bytes = fixed_bytes(tree)};
  const int64_t room = std::max<int64_t>(capacity_bytes - log.fixed_bytes, 0);
  log.limit_bytes = scaled(room, flags.memory_limit_percent / 100.0);
  // A stored program forgets that it was given the default, so that must not decide an order that processes share.
  const bool was_asked = flags.sources.contains("xla_memory_scheduler") && !tree.has_collectives;
  for (const bool is_tight : {false, true}) {
    for_each_tree(tree, [&](TaskTree& part) {
      choose_memory_order(part, flags.memory_scheduler, is_tight || was_asked || part.has_collectives);
    });
    if (flags.memory_scheduler != "kDefault" || tree.buffers.arena_bytes <= std::min(log.limit_bytes, room)) break;
  }
  for_each_tree(tree, time_order);
  log.unscheduled_bytes = tree.buffers.arena_bytes;
  log.unscheduled_seconds = tree.totals.seconds;
  return log;
}

void order_for_overlap(TaskTree& tree, const Flags& flags, Effort effort, ScheduleLog& log) {
  if (tree.has_collectives && flags.latency_hiding) OverlapAttempts(tree, flags, effort, log).run();
}

}  // namespace stretto
