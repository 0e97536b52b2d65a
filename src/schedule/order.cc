#include "schedule/order.h"

#include <set>

#include "base/integers.h"

namespace stretto {
namespace {

// These bound the work per task, so that ordering stays linear.
constexpr size_t kLookAhead = 48;
constexpr size_t kNeighbours = 16;
constexpr size_t kGroupSize = 32;
constexpr int kNesting = 6;

class Orderer {
 public:
  Orderer(const TaskGraph& graph, const GroupTest& forms_group)
      : graph_(graph),
        forms_group_(forms_group),
        states_(graph.tasks.size(), State::kWaiting),
        predecessors_(graph.tasks.size()),
        passed_(graph.tasks.size()),
        overwritten_(graph.tasks.size()),
        readers_(graph.values.size()),
        is_result_(graph.values.size()) {
    std::vector<int> writers(graph.values.size(), -1);
    int last_effect = -1;
    for (int id = 0; id < graph.tasks.size(); ++id) {
      const Task& task = graph.tasks[id];
      for (int value : task.reads) {
        readers_[value].insert(id);
        if (writers[value] >= 0) predecessors_[id].push_back(writers[value]);
      }
      for (int value : task.writes) writers[value] = id;
      for (const Overwrite& overwrite : task.overwrites) {
        if (overwrite.required) overwritten_[id].push_back(overwrite.input);
      }
      if (!task.has_side_effect) continue;
      if (last_effect >= 0) predecessors_[id].push_back(last_effect);
      last_effect = id;
    }
    for (const TaskResult& result : graph.results) {
      is_result_[result.value] = true;
      if (result.donor >= 0 && writers[result.value] >= 0) overwritten_[writers[result.value]].push_back(result.donor);
    }
  }

  TaskOrder run() {
    for (int id = 0; id < graph_.tasks.size(); ++id) {
      place(id, 0);
      while (!followers_.empty()) {
        const int follower = followers_.back();
        followers_.pop_back();
        if (is_ready(follower) && frees_memory(follower)) place(follower, 0);
      }
    }
    return std::move(order_);
  }

 private:
  enum class State : uint8_t { kWaiting, kOpen, kPlaced };

  // Everything that `id` depends on is placed.
  void place(int id, int depth) {
    if (states_[id] != State::kWaiting) return;
    std::vector<int> group;
    open(id, group, depth);
    while (group.size() < kGroupSize && grow(group, depth)) {
    }
    for (int member : group) {
      states_[member] = State::kPlaced;
      for (int value : graph_.tasks[member].reads) readers_[value].erase(member);
    }
    const std::set<int> next = neighbours(group);
    followers_.insert(followers_.end(), next.rbegin(), next.rend());
    order_.push_back(std::move(group));
  }

  void open(int id, std::vector<int>& group, int depth) {
    states_[id] = State::kOpen;
    group.push_back(id);
    for (int value : overwritten_[id]) {
      for (int reader : std::set(readers_[value])) {
        std::set<int> needed = {reader};
        if (states_[reader] == State::kWaiting && find_waiting_ancestors(reader, {}, needed, depth))
          place_all(needed, depth);
      }
    }
  }

  bool grow(std::vector<int>& group, int depth) {
    for (int candidate : neighbours(group)) {
      std::set<int> needed;
      if (!find_waiting_ancestors(candidate, group, needed, depth) || !forms_group_(joined(group, {candidate})))
        continue;
      states_[candidate] = State::kOpen;
      place_all(needed, depth);
      open(candidate, group, depth);
      return true;
    }
    return false;
  }

  void place_all(const std::set<int>& tasks, int depth) {
    for (int id : tasks) place(id, depth + 1);
  }

  // False unless they are few, and could all run before every open task. `id` itself may follow those of `group`.
  bool find_waiting_ancestors(int id, const std::vector<int>& group, std::set<int>& found, int depth) {
    for (int predecessor : from_first_unplaced(id)) {
      if (states_[predecessor] == State::kPlaced || contains(group, predecessor)) continue;
      if (states_[predecessor] == State::kOpen || found.size() >= kLookAhead) return false;
      if (found.insert(predecessor).second && !find_waiting_ancestors(predecessor, {}, found, depth)) return false;
    }
    return found.empty() || depth < kNesting;
  }

  // The waiting tasks that read something that the group touches.
  std::set<int> neighbours(const std::vector<int>& group) const {
    std::set<int> found;
    for (int member : group) {
      for (int value : joined(graph_.tasks[member].writes, graph_.tasks[member].reads)) {
        size_t count = 0;
        for (auto reader = readers_[value].begin(); reader != readers_[value].end() && count++ < kNeighbours;
             ++reader) {
          if (states_[*reader] == State::kWaiting) found.insert(*reader);
        }
      }
    }
    return found;
  }

  // A task with many predecessors is looked at again as each is placed.
  std::span<const int> from_first_unplaced(int id) {
    const std::vector<int>& all = predecessors_[id];
    while (passed_[id] < all.size() && states_[all[passed_[id]]] == State::kPlaced) ++passed_[id];
    return std::span(all).subspan(passed_[id]);
  }

  bool is_ready(int id) { return from_first_unplaced(id).empty(); }

  bool frees_memory(int id) const {
    const Task& task = graph_.tasks[id];
    int64_t freed = 0;
    for (int value : task.reads) {
      const bool dies = graph_.values[value].kind == TaskValue::Kind::kTemporary && readers_[value].size() == 1;
      if (dies && !is_result_[value]) freed += graph_.values[value].bytes;
    }
    for (int value : task.writes) freed -= is_result_[value] ? 0 : graph_.values[value].bytes;
    return freed > 0;
  }

  const TaskGraph& graph_;
  const GroupTest& forms_group_;
  std::vector<State> states_;
  std::vector<std::vector<int>> predecessors_;
  std::vector<size_t> passed_;                 // by task: how many of its first predecessors are placed
  std::vector<std::vector<int>> overwritten_;  // by task: the values whose memory it wants
  std::vector<std::set<int>> readers_;         // by value: those not yet placed
  std::vector<bool> is_result_;
  std::vector<int> followers_;
  TaskOrder order_;
};

}  // namespace

TaskOrder order_tasks(const TaskGraph& graph, const GroupTest& forms_group) {
  return Orderer(graph, forms_group).run();
}

}  // namespace stretto
