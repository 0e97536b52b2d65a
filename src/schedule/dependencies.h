// What the schedulers reorder: the groups of a working order, as nodes numbered by their place in it.
#pragma once

#include "schedule/task_graph.h"

namespace stretto {

// Each node once, after those that it depends on.
using NodeOrder = std::vector<int>;

struct Dependencies {
  std::vector<std::vector<int>> before, after;  // by node, each once

  int size() const { return static_cast<int>(before.size()); }
  // 0, 1, 2, ...
  NodeOrder given_order() const;
  Dependencies reversed() const { return {after, before}; }
  void add(int first, int second);
};

// Besides data and side effects, they keep every update that `order` does in place from needing a copy.
Dependencies find_dependencies(const TaskGraph& graph, const TaskOrder& order, bool is_loop_body);

// The nodes by ascending key, and those of equal key by number.
std::vector<int> sorted_by(const std::vector<double>& keys);
// By node: its place in `order`.
std::vector<int> places_in(const std::vector<int>& order);

// Moves the node at one place towards another, along with those in between that it cannot pass.
void shift(const Dependencies& graph, NodeOrder& order, int from, int to);

TaskOrder reordered(const TaskOrder& groups, const NodeOrder& order);

}  // namespace stretto
