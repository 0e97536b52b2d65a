// Keeps a list schedule within a memory limit. The nodes that are not yet placed could always follow in their given
// order, so a node may go ahead of its turn only if that order would then still fit. No schedule runs into a dead end.
#pragma once

#include "schedule/memory_model.h"

namespace stretto {

class Headroom {
 public:
  Headroom(const MemoryModel::Profile& profile, int64_t limit);

  // `first` is the first node that is not placed.
  bool admits(int node, int first);
  void place(int node, int first);

 private:
  // Adds `sign` times what it does to the memory of those that it passes.
  void move_ahead(int node, int first, int64_t sign);
  void add(int begin, int end, int64_t bytes, size_t vertex, int low, int high);
  int64_t most(int begin, int end, size_t vertex, int low, int high) const;

  const MemoryModel::Profile& profile_;
  const int64_t limit_;
  const int count_;
  std::vector<bool> placed_;
  std::vector<int> readers_left_;  // by value: those from here on are all placed
  // A segment tree of the memory in use during each node: the most in a range, and what was added to all of it.
  std::vector<int64_t> most_, added_;
};

}  // namespace stretto
