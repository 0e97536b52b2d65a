#include "schedule/memory_model.h"

#include <algorithm>
#include <numeric>

#include "base/cancellation.h"

namespace stretto {
namespace {

// Larger values count as this much, so that no sum overflows.
constexpr int64_t kLargestValue = int64_t{1} << 42;

}  // namespace

MemoryModel::MemoryModel(const TaskGraph& graph, const TaskOrder& groups, bool is_loop_body)
    : is_loop_body_(is_loop_body), nodes_(groups.size()), read_counts_(graph.values.size()) {
  std::vector<int> homes(graph.values.size(), kNoHome);
  std::vector<bool> donated(graph.values.size());
  for (const TaskResult& result : graph.results) {
    ++read_counts_[result.value];
    if (homes[result.value] == kNoHome) homes[result.value] = result.donor >= 0 ? result.donor : kOwnHome;
    if (result.donor >= 0) donated[result.donor] = true;
  }
  for (auto task = graph.tasks.rbegin(); task != graph.tasks.rend(); ++task) {
    for (const Overwrite& overwrite : task->overwrites) {
      if (overwrite.required && homes[overwrite.input] == kNoHome) homes[overwrite.input] = homes[overwrite.output];
    }
  }
  const auto can_overwrite = [&](const Overwrite& overwrite) {
    if (graph.values[overwrite.input].kind == TaskValue::Kind::kTemporary) return true;
    const int home = homes[overwrite.output];
    return donated[overwrite.input] && (overwrite.required || home == overwrite.input || (is_loop_body && home >= 0));
  };

  std::vector<size_t> write_of(graph.values.size());
  for (size_t node = 0; node < groups.size(); ++node) {
    auto& [reads, writes] = nodes_[node];
    for (int id : groups[node]) {
      const Task& task = graph.tasks[id];
      reads.insert(reads.end(), task.reads.begin(), task.reads.end());
      for (int value : task.reads) ++read_counts_[value];
      for (int value : task.writes) {
        if (graph.values[value].kind == TaskValue::Kind::kPrivate) continue;
        write_of[value] = writes.size();
        writes.push_back({value, homes[value], std::min(graph.values[value].bytes, kLargestValue)});
      }
      for (const Overwrite& overwrite : task.overwrites) {
        if (graph.values[overwrite.output].kind == TaskValue::Kind::kPrivate || !can_overwrite(overwrite)) continue;
        Write& write = writes[write_of[overwrite.output]];
        write.sources.push_back(overwrite.input);
        write.is_update = overwrite.required;
      }
    }
  }
}

int MemoryModel::source_of(const Write& write) const {
  for (int source : write.sources) {
    if (reads_left_[source] == 1 && held_[source] >= 0) return source;
  }
  return -1;
}

template <typename Visit>
MemoryUse MemoryModel::walk(const NodeOrder& order, const Visit& visit) const {
  stop_if_cancelled();
  reads_left_ = read_counts_;
  held_.assign(read_counts_.size(), 0);
  MemoryUse use;
  int64_t live = 0, spares = 0;
  for (int node : order) {
    const Effects& effects = nodes_[node];
    for (const Write& write : effects.writes) {
      const bool is_at_home = write.home == kOwnHome || (write.home >= 0 && reads_left_[write.home] == 0);
      const int source = source_of(write);
      if (source >= 0 && (write.is_update || !is_at_home)) {
        held_[write.value] = held_[source];
        held_[source] = -1;
      } else if (!is_at_home && is_loop_body_ && write.home >= 0) {
        spares += write.bytes;
      } else if (!is_at_home) {
        live += held_[write.value] = write.bytes;
      }
    }
    visit(node, live);
    use.peak = std::max(use.peak, live);
    use.pressure += static_cast<double>(live) * static_cast<double>(live);
    for (const Write& write : effects.writes) {
      if (read_counts_[write.value] == 0) live -= held_[write.value];
    }
    for (int value : effects.reads) {
      if (--reads_left_[value] == 0) live -= std::max<int64_t>(held_[value], 0);
    }
  }
  use.peak += spares;
  return use;
}

MemoryUse MemoryModel::use(const NodeOrder& order) const {
  return walk(order, [](int, int64_t) {});
}

MemoryUse MemoryModel::use(const NodeOrder& order, const Dims& allowed, int64_t& excess) const {
  int64_t most = 0;
  excess = INT64_MIN;
  const MemoryUse use = walk(order, [&](int node, int64_t live) {
    most = std::max(most, live);
    excess = std::max(excess, live - allowed[node]);
  });
  const int64_t spares = use.peak - most;
  excess = std::max<int64_t>(excess + spares, 0);
  return use;
}

MemoryModel::Profile MemoryModel::profile() const {
  const size_t count = nodes_.size();
  Profile profile{std::vector<int64_t>(count),          std::vector<int64_t>(count),
                  std::vector<int64_t>(count),          std::vector<int64_t>(read_counts_.size()),
                  std::vector<std::vector<int>>(count), std::vector<std::vector<int>>(read_counts_.size())};
  NodeOrder order(count);
  std::iota(order.begin(), order.end(), 0);
  std::vector<int> reads_inside(read_counts_.size());
  walk(order, [&](int node, int64_t live) {
    profile.during[node] = live;
    const Effects& effects = nodes_[node];
    for (int value : effects.reads) ++reads_inside[value];
    for (const Write& write : effects.writes) {
      const int64_t bytes = std::max<int64_t>(held_[write.value], 0);
      const bool outlives = read_counts_[write.value] > reads_inside[write.value];
      if (outlives) profile.freed[write.value] = bytes;
      // An update in place neither takes memory nor frees any, unless what it updates is new too.
      if (write.is_update && held_[write.sources[0]] < 0 && profile.freed[write.sources[0]] > 0) {
        profile.freed[write.sources[0]] = 0;
        continue;
      }
      profile.taken[node] += bytes;
      if (outlives) profile.kept[node] += bytes;
    }
  });
  for (int node = 0; node < count; ++node) {
    for (int value : nodes_[node].reads) {
      std::vector<int>& readers = profile.readers[value];
      if (profile.freed[value] == 0 || reads_left_[value] > 0 || (!readers.empty() && readers.back() == node)) continue;
      readers.push_back(node);
      profile.reads[node].push_back(value);
    }
  }
  return profile;
}

}  // namespace stretto
