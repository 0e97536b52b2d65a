// How much memory an order of nodes needs for temporaries: a quick likeness of `buffers.h`, without fragmentation.
#pragma once

#include "schedule/dependencies.h"

namespace stretto {

struct MemoryUse {
  int64_t peak = 0;
  double pressure = 0;  // the sum of squares over time, which tells orders of equal peak apart

  auto operator<=>(const MemoryUse&) const = default;
};

class MemoryModel {
 public:
  // What the given order does. Sizes are 0 for what lies in a parameter or a result.
  struct Profile {
    std::vector<int64_t> during;            // by node
    std::vector<int64_t> taken;             // by node: what it allocates
    std::vector<int64_t> kept;              // by node: the part of that which outlives it
    std::vector<int64_t> freed;             // by value: what its last reader gives back
    std::vector<std::vector<int>> reads;    // by node: the values for which that is not 0, each once
    std::vector<std::vector<int>> readers;  // by such a value, ascending
  };

  MemoryModel(const TaskGraph& graph, const TaskOrder& groups, bool is_loop_body);

  MemoryUse use(const NodeOrder& order) const;
  // Also gives the most by which the memory in use during a node exceeds what is `allowed` for it.
  MemoryUse use(const NodeOrder& order, const Dims& allowed, int64_t& excess) const;
  Profile profile() const;

 private:
  static constexpr int kNoHome = -1, kOwnHome = -2;

  struct Write {
    int value = -1;
    int home = kNoHome;  // as a result: the donor that it should end up in, or memory of its own
    int64_t bytes = 0;
    std::vector<int> sources;  // values whose memory it can take over
    bool is_update = false;    // it must start as its source
  };
  struct Effects {
    std::vector<int> reads;
    std::vector<Write> writes;
  };

  // Calls `visit(node, bytes)` while each node runs.
  template <typename Visit>
  MemoryUse walk(const NodeOrder& order, const Visit& visit) const;
  int source_of(const Write& write) const;

  bool is_loop_body_;
  std::vector<Effects> nodes_;
  std::vector<int> read_counts_;  // by value; being a result counts as one
  mutable std::vector<int> reads_left_;
  mutable std::vector<int64_t> held_;  // by value; -1 once another has taken its memory
};

}  // namespace stretto
