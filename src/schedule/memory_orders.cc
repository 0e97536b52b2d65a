#include "schedule/memory_orders.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace stretto {
namespace {

constexpr int64_t kScalarBytes = 16;

// `operands` is by node. The walk starts from each node that nothing follows.
NodeOrder walk_back(const Dependencies& graph, const std::vector<std::vector<int>>& operands) {
  NodeOrder order;
  std::vector<bool> seen(graph.size());
  std::vector<std::pair<int, size_t>> path;  // nodes, and how many of their operands have been visited
  for (int root = 0; root < graph.size(); ++root) {
    if (graph.after[root].empty()) path.emplace_back(root, 0);
    while (!path.empty()) {
      auto& [node, visited] = path.back();
      if (visited == operands[node].size()) {
        order.push_back(node);
        path.pop_back();
      } else if (const int operand = operands[node][visited++]; !seen[operand]) {
        seen[operand] = true;
        path.emplace_back(operand, 0);
      }
    }
  }
  return order;
}

}  // namespace

NodeOrder list_order(const Dependencies& graph, const MemoryModel::Profile& profile) {
  std::vector<int64_t> growth = profile.kept;
  std::vector<size_t> readers_left, waiting;
  for (size_t value = 0; value < profile.readers.size(); ++value) {
    readers_left.push_back(profile.readers[value].size());
    if (readers_left.back() == 1) growth[profile.readers[value][0]] -= profile.freed[value];
  }
  const auto key = [&](int node) {
    const bool is_scalar = profile.taken[node] > 0 && profile.taken[node] <= kScalarBytes;
    return std::tuple(!is_scalar, growth[node], -std::ssize(graph.after[node]), node);
  };
  std::set<decltype(key(0))> ready;
  for (int node = 0; node < graph.size(); ++node) {
    if (waiting.emplace_back(graph.before[node].size()) == 0) ready.insert(key(node));
  }

  NodeOrder order;
  std::vector<bool> placed(graph.size());
  while (!ready.empty()) {
    const int node = order.emplace_back(std::get<3>(*ready.begin()));
    ready.erase(ready.begin());
    placed[node] = true;
    for (int value : profile.reads[node]) {
      if (--readers_left[value] != 1) continue;
      const int last = *std::ranges::find_if(profile.readers[value], [&](int reader) { return !placed[reader]; });
      const bool is_ready = ready.erase(key(last)) > 0;
      growth[last] -= profile.freed[value];
      if (is_ready) ready.insert(key(last));
    }
    for (int next : graph.after[node]) {
      if (--waiting[next] == 0) ready.insert(key(next));
    }
  }
  return order;
}

NodeOrder depth_first_order(const Dependencies& graph, const MemoryModel::Profile& profile) {
  // Shared ancestors count once for each path, so the sums are capped by what the whole graph holds so far.
  std::vector<double> fan_out(graph.size()), bytes(graph.size());
  double all_bytes = 0;
  std::vector<std::vector<int>> operands = graph.before;
  for (int node = 0; node < graph.size(); ++node) {
    fan_out[node] = static_cast<double>(std::max<size_t>(graph.after[node].size(), 1) - 1);
    all_bytes += bytes[node] = static_cast<double>(profile.kept[node]);
    for (int operand : operands[node]) {
      fan_out[node] = std::min<double>(fan_out[node] + fan_out[operand], graph.size());
      bytes[node] = std::min(bytes[node] + bytes[operand], all_bytes);
    }
    std::ranges::sort(operands[node], {}, [&](int other) { return std::tuple(-fan_out[other], -bytes[other], other); });
  }
  return walk_back(graph, operands);
}

NodeOrder post_order(const Dependencies& graph) { return walk_back(graph, graph.before); }

}  // namespace stretto
