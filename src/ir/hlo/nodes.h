// The graph in the form that XLA needs, with tuples put back and every name unique. HLO text and protos are both
// written from it.
#pragma once

#include "ir/graph.h"

namespace stretto::hlo {

struct Node {
  std::string name;
  std::string_view opcode;
  Shape shape;
  Dims operands;  // positions in the computation
  Dims callees;   // positions in the list of computations
  // What it stands for. Null for a tuple and a tuple's parameter. A send-done or recv-done shares its start's.
  const Instruction* source = nullptr;
  int64_t number = 0;  // of a parameter, or of a tuple's element
};

struct NodeComputation {
  std::string name;
  std::vector<Node> nodes;
  int64_t root = 0;
  std::shared_ptr<const Computation> made;  // holds the sources, if it stands for a collective's combiner
};

enum class Naming : uint8_t { kFresh, kUniqueInComputation, kUniqueInModule };

// Bodies come before what calls them, so `entry` is last.
std::vector<NodeComputation> to_nodes(const Computation& entry, Naming naming);

// The path to one of `count` results, which are a tuple unless there is just one.
inline Dims result_path(int64_t index, size_t count) { return count == 1 ? Dims{} : Dims{index}; }

// `name` with only the characters that HLO allows, or `fallback` if it is empty.
std::string legal_name(std::string_view name, std::string_view fallback);

}  // namespace stretto::hlo
