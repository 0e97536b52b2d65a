// What a ragged-all-to-all copies, given a table of all its members' offsets and sizes.
#pragma once

#include <functional>

#include "ir/graph.h"

namespace stretto::comm {

// The operands that say where each slice comes from, how long it is, and where it goes.
inline constexpr int kRaggedLists[] = {2, 3, 4};

// In the table, each member's three lists lie end to end.
int64_t ragged_list_offset(const Instruction& collective, int64_t rank, int list);
int64_t ragged_table_bytes(const Instruction& collective);

// From an operand of the member `source` to the result of the member `target`.
struct RaggedMove {
  int64_t source, target;
  int operand;
  int64_t from, to, bytes;
};

// Every row of a result is written once, by the last slice that covers it or else from the second operand, so the
// moves need no order. Throws INVALID_ARGUMENT, before any call, if a slice is out of bounds.
void for_each_ragged_move(const Instruction& collective, const std::byte* table,
                          const std::function<void(const RaggedMove&)>& visit);

}  // namespace stretto::comm
