// A perfect nest of loops around straight-line arithmetic: what a fusion computes, before any choice of loop order,
// vectors or threads. Offsets count scalars, of which a complex number has two.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/integers.h"
#include "kernel/affine.h"
#include "numerics/scalar_graph.h"

namespace stretto {

struct Variable {
  enum class Role : uint8_t {
    kParallel,
    kOrdered,  // iterations may touch the same element, so the nest runs in the order of its variables
    kReduced,  // these come last, and number the terms in row-major order
  };
  int64_t extent = 1;  // one of extent 1 is used nowhere
  Role role = Role::kParallel;
};

// What an input node of the graph stands for.
struct Leaf {
  enum class Kind : uint8_t {
    kIndex,    // `index`, wrapped to the node's type
    kInRange,  // 0 <= index < limit
    kLoad,     // array[index]; any value where `guard` is false, and then `limit` is the array's size
    kReload,   // a load of what earlier iterations may have stored
    kCarried,  // given its value by the reduction
  };
  Kind kind = Kind::kIndex;
  Affine index;
  int array = -1;
  int64_t limit = 0;
  int32_t guard = -1;

  bool is_load() const { return kind == Kind::kLoad || kind == Kind::kReload; }
  auto operator<=>(const Leaf&) const = default;
};

// All of an iteration's loads come before its stores.
struct Store {
  int array = -1;
  Affine index;
  int32_t value = -1;
};

// One scalar that a reduction carries. The fields are nodes.
struct Accumulator {
  int32_t start = -1;
  int32_t term = -1;
  int32_t lhs = -1, rhs = -1;  // carried leaves, from which `combined` is computed
  int32_t combined = -1;
  int32_t total = -1;  // a carried leaf, for the final stores
};

struct Reduction {
  enum class Order : uint8_t {
    kTree,  // that of numerics/sum_order.h
    kAny,
    kLeftToRight,
  };
  Order order = Order::kTree;
  std::vector<Accumulator> accumulators;
  Dims bounds;    // of the subtrees' terms
  int depth = 0;  // how many times a subtree is halved to give its leaves
  // If not -1, a parallel variable that picks one of as many equal subtrees, and totals are that subtree's, unrounded.
  int subtree_variable = -1;
  std::vector<Store> final_stores;
};

struct Nest {
  std::vector<Variable> variables;
  ScalarGraph graph;
  std::vector<Leaf> leaves;  // by input number
  std::map<Atom, Interval> node_ranges;
  std::vector<Store> stores;  // in every iteration
  std::optional<Reduction> reduction;

  const ScalarNode& node(int32_t id) const { return graph.nodes()[id]; }
  // Null unless the node is an input.
  const Leaf* leaf_of(int32_t id) const {
    return node(id).op == ScalarOp::kInput ? &leaves[node(id).immediate] : nullptr;
  }
  Interval range_of(Atom atom) const;
  Interval range_of(const Affine& index) const;
  // The numbers of the variables of that role whose extent is above 1.
  std::vector<int> variables_that(Variable::Role role) const;
  int64_t iterations() const;

  // Calls `visit` on the nodes that node `id` is computed from.
  void for_each_input(int32_t id, const std::function<void(int32_t)>& visit) const;
  // The nodes that the results need, ascending.
  std::vector<int32_t> live_nodes() const;
  // Drops the accesses of dead nodes, so that what remains in `leaves` is what runs.
  void prune();

  void for_each_index(const std::function<void(Affine&)>& visit);
};

// A load or a store.
struct Access {
  int array = -1;
  const Affine* index = nullptr;
  ScalarType type = ScalarType::kF32;
  bool writes = false;
  bool guarded = false;
};

std::vector<Access> accesses_of(const Nest& nest);

// By node: a bit for each variable whose change may change it.
std::vector<uint64_t> variable_dependences(const Nest& nest);
uint64_t dependences_of(const Affine& index, const std::vector<uint64_t>& node_dependences);

// Roughly the machine operations of one iteration.
int64_t iteration_cost(const Nest& nest);

// Pairs of an input and an output that may share memory: each element is read only by the iteration that overwrites it.
std::vector<std::pair<int, int>> overwritable_arrays(const Nest& nest);

// Numbers the arrays that the nest uses from 0, and returns their former numbers.
std::vector<int> renumber_arrays(Nest& nest);

// Takes what the offsets into each array have in common out of them, and returns it in bytes. Nests that differ only in
// where they start are then equal.
Dims rebase_arrays(Nest& nest);

// Equal for two nests exactly if they compute alike.
void append_signature(const Nest& nest, std::string& signature);

inline void append_number(std::string& signature, int64_t number) {
  signature.append(reinterpret_cast<const char*>(&number), sizeof number);
}

}  // namespace stretto
