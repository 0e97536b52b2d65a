#include "schedule/grouping.h"

#include "cost/fusion_model.h"

namespace stretto {
namespace {

// Tells tasks apart by the last transfer that they wait for, and the first that they feed, directly or not.
class OverlapTest {
 public:
  explicit OverlapTest(const TaskTree& tree) : tree_(tree), awaited_(tree.jobs.size(), -1), fed_(awaited_) {
    const std::vector<Task>& tasks = tree.graph.tasks;
    std::vector<int> writers(tree.graph.values.size(), -1);
    for (int task = 0; task < tasks.size(); ++task) {
      for (int value : tasks[task].reads) {
        if (writers[value] >= 0) awaited_[task] = std::max(awaited_[task], awaited_[writers[value]]);
      }
      if (hideable_seconds(task) > 0) awaited_[task] = task;
      for (int value : tasks[task].writes) writers[value] = task;
    }
    for (int task = static_cast<int>(tasks.size()); task-- > 0;) {
      if (hideable_seconds(task) > 0) fed_[task] = task;
      for (int value : tasks[task].reads) {
        if (fed_[task] < 0 || writers[value] < 0) continue;
        fed_[writers[value]] = more_pressing(fed_[writers[value]], fed_[task]);
      }
    }
  }

  // Whether the last of them should join the others.
  bool accepts(const std::vector<int>& tasks) const {
    const int last = tasks.back();
    const std::span<const int> others = std::span(tasks).first(tasks.size() - 1);
    double others_seconds = 0, loss = 0;
    int awaited = -1;
    for (int task : others) {
      others_seconds += seconds(task);
      awaited = std::max(awaited, awaited_[task]);
      if (fed_[task] != fed_[last]) loss = std::max(loss, std::min(hideable_seconds(fed_[task]), seconds(last)));
    }
    if (awaited != awaited_[last]) {
      loss = std::max(loss, std::min(hideable_seconds(awaited_[last]), others_seconds));
      if (!reads_from(last, others)) loss = std::max(loss, std::min(hideable_seconds(awaited), seconds(last)));
    }
    return loss <= shared_bytes(last, others) / CoreRates{}.bytes_per_second;
  }

 private:
  double seconds(int task) const { return tree_.jobs[task].kernel.seconds; }

  // Synchronous transfers count too: overlap is turned off to save memory, and larger groups hold more at once.
  double hideable_seconds(int task) const {
    if (task < 0) return 0;
    const Job& job = tree_.jobs[task];
    return job.kind == Job::Kind::kStart ? std::max(job.transfer.seconds() - job.transfer.core_seconds, 0.0) : 0;
  }

  // The earlier of two transfers, unless it is a trifle beside the other, as a loss is beside a gradient.
  int more_pressing(int one, int other) const {
    constexpr double kTrifle = 0.1;
    const auto [early, late] = std::minmax(one, other);
    return hideable_seconds(early) < kTrifle * hideable_seconds(late) ? late : early;
  }

  bool writes(std::span<const int> tasks, int value) const {
    return std::ranges::any_of(tasks, [&](int task) { return contains(tree_.graph.tasks[task].writes, value); });
  }

  bool reads_from(int reader, std::span<const int> tasks) const {
    return std::ranges::any_of(tree_.graph.tasks[reader].reads, [&](int value) { return writes(tasks, value); });
  }

  // What would otherwise be read again, or written and read.
  double shared_bytes(int reader, std::span<const int> tasks) const {
    double bytes = 0;
    for (int value : tree_.graph.tasks[reader].reads) {
      const auto reads = [&](int task) { return contains(tree_.graph.tasks[task].reads, value); };
      const int passes = writes(tasks, value) ? 2 : std::ranges::any_of(tasks, reads) ? 1 : 0;
      bytes += passes * static_cast<double>(tree_.graph.values[value].bytes);
    }
    return bytes;
  }

  const TaskTree& tree_;
  std::vector<int> awaited_, fed_;  // by task: a start, or -1
};

}  // namespace

void group_tasks(TaskTree& tree, const GroupTest& forms_group) {
  if (!tree.has_collectives) {
    tree.order = order_tasks(tree.graph, forms_group);
    return;
  }
  const OverlapTest overlap(tree);
  const auto test = [&](const std::vector<int>& tasks) { return forms_group(tasks) && overlap.accepts(tasks); };
  tree.order.clear();
  for (std::vector<int>& group : order_tasks(tree.graph, test)) {
    const Job::Kind kind = tree.jobs[group[0]].kind;
    if (kind == Job::Kind::kStart) group.push_back(group[0] + 1);
    if (kind != Job::Kind::kDone) tree.order.push_back(std::move(group));
  }
}

}  // namespace stretto
