// Orders of nodes that need little memory.
#pragma once

#include "schedule/memory_model.h"

namespace stretto {

// Among the ready nodes: those that make only scalars, then the one that frees most beyond what it takes, then the one
// with most users.
NodeOrder list_order(const Dependencies& graph, const MemoryModel::Profile& profile);

// Each node after its operands, going first to the operand with the most fan-out behind it, then the most bytes.
NodeOrder depth_first_order(const Dependencies& graph, const MemoryModel::Profile& profile);

// The same walk, with the operands as they are listed.
NodeOrder post_order(const Dependencies& graph);

// A biased random-key genetic search that starts from `seeds`, and is never worse than the best of them. It counts
// evaluations, from a fixed random state.
NodeOrder genetic_order(const Dependencies& graph, const MemoryModel& memory, const std::vector<NodeOrder>& seeds);

}  // namespace stretto
