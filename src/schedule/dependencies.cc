#include "schedule/dependencies.h"

#include <algorithm>
#include <numeric>

namespace stretto {
namespace {

// By value.
struct Uses {
  std::vector<int> writer;
  std::vector<std::vector<int>> readers;  // ascending
  std::vector<int> updated;               // the value that it is an update of, or -1
};

Uses find_uses(const TaskGraph& graph, const TaskOrder& order) {
  const size_t count = graph.values.size();
  Uses uses{std::vector(count, -1), std::vector<std::vector<int>>(count), std::vector(count, -1)};
  for (int node = 0; node < order.size(); ++node) {
    for (int id : order[node]) {
      const Task& task = graph.tasks[id];
      for (int value : task.reads) uses.readers[value].push_back(node);
      for (int value : task.writes) uses.writer[value] = node;
      for (const Overwrite& overwrite : task.overwrites) {
        if (overwrite.required) uses.updated[overwrite.output] = overwrite.input;
      }
    }
  }
  return uses;
}

// Keeps the first of each, since the order of operands guides the depth-first schedulers.
void remove_repeats(std::vector<std::vector<int>>& lists) {
  std::vector<int> seen_in(lists.size(), -1);
  for (int node = 0; node < lists.size(); ++node) {
    std::vector<int> kept;
    for (int other : lists[node]) {
      if (seen_in[other] != node) kept.push_back(other);
      seen_in[other] = node;
    }
    lists[node] = std::move(kept);
  }
}

}  // namespace

NodeOrder Dependencies::given_order() const {
  NodeOrder order(size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

void Dependencies::add(int first, int second) {
  if (first < 0 || first == second) return;
  before[second].push_back(first);
  after[first].push_back(second);
}

Dependencies find_dependencies(const TaskGraph& graph, const TaskOrder& order, bool is_loop_body) {
  const Uses uses = find_uses(graph, order);
  Dependencies result;
  result.before.resize(order.size());
  result.after.resize(order.size());
  int last_effect = -1;
  for (int node = 0; node < order.size(); ++node) {
    for (int id : order[node]) {
      for (int value : graph.tasks[id].reads) result.add(uses.writer[value], node);
      if (!graph.tasks[id].has_side_effect) continue;
      result.add(last_effect, node);
      last_effect = node;
    }
  }

  std::vector<bool> writable(graph.values.size());
  for (size_t value = 0; value < writable.size(); ++value) writable[value] = uses.writer[value] >= 0;
  for (const TaskResult& output : graph.results) {
    if (output.donor >= 0) writable[output.donor] = true;
  }
  const auto keep_readers_ahead = [&](int value, int node) {
    const std::vector<int>& readers = uses.readers[value];
    if (!writable[value] || readers.empty() || readers.back() > node) return;
    for (int reader : readers) result.add(reader, node);
  };
  for (size_t value = 0; value < graph.values.size(); ++value) {
    if (uses.updated[value] >= 0) keep_readers_ahead(uses.updated[value], uses.writer[value]);
  }
  // A loop swaps addresses where anything else would copy a result to its donor.
  for (const TaskResult& output : graph.results) {
    if (output.donor < 0 || is_loop_body) continue;
    int first = output.value;
    while (uses.updated[first] >= 0 && uses.writer[uses.updated[first]] >= 0) first = uses.updated[first];
    keep_readers_ahead(output.donor, uses.writer[first]);
  }
  remove_repeats(result.before);
  remove_repeats(result.after);
  return result;
}

std::vector<int> sorted_by(const std::vector<double>& keys) {
  std::vector<int> nodes(keys.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  std::ranges::sort(nodes, {}, [&](int node) { return std::pair(keys[node], node); });
  return nodes;
}

std::vector<int> places_in(const std::vector<int>& order) {
  std::vector<int> places(order.size());
  for (int place = 0; place < order.size(); ++place) places[order[place]] = place;
  return places;
}

void shift(const Dependencies& graph, NodeOrder& order, int from, int to) {
  const auto& tied = to < from ? graph.after : graph.before;
  const int direction = to < from ? -1 : 1;
  std::vector<int> moving;
  std::vector<bool> is_moving(order.size());
  int vacant = from;
  for (int place = from; place != to + direction; place += direction) {
    const int node = order[place];
    if (place == from || std::ranges::any_of(tied[node], [&](int other) { return is_moving[other]; })) {
      is_moving[moving.emplace_back(node)] = true;
    } else {
      order[vacant] = node;
      vacant += direction;
    }
  }
  for (int node : moving) {
    order[vacant] = node;
    vacant += direction;
  }
}

TaskOrder reordered(const TaskOrder& groups, const NodeOrder& order) {
  TaskOrder result;
  result.reserve(order.size());
  for (int node : order) result.push_back(groups[node]);
  return result;
}

}  // namespace stretto
