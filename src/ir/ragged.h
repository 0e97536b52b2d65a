// The slices of a ragged-all-to-all, whose offsets and sizes are known only as it runs.
#pragma once

#include "base/error.h"
#include "ir/graph.h"

namespace stretto {

// Counted in rows: of the sender's operand, and of the receiver's result.
struct RaggedSlice {
  int64_t from = 0, rows = 0, to = 0;
};

inline int64_t ragged_row_bytes(const Instruction& collective) {
  return product(std::span(collective.shape.dims).subspan(1)) * byte_width(collective.shape.type);
}

// Throws INVALID_ARGUMENT unless it is empty or lies within both arrays.
inline void check_ragged_slice(const Instruction& collective, const RaggedSlice& slice) {
  const int64_t source_rows = collective.operands[0]->shape.dims[0];
  const int64_t target_rows = collective.shape.dims[0];
  if (slice.rows == 0) return;
  if (slice.rows < 0 || slice.from < 0 || slice.to < 0 || slice.from > source_rows - slice.rows ||
      slice.to > target_rows - slice.rows) {
    fail(ErrorCode::kInvalidArgument, "{} sends {} rows from row {} of {} to row {} of {}", describe(collective),
         slice.rows, slice.from, source_rows, slice.to, target_rows);
  }
}

}  // namespace stretto
