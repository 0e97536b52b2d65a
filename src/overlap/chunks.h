// Cutting arrays into chunks, and which operations can work on one chunk at a time.
#pragma once

#include "overlap/editing.h"

namespace stretto::overlap {

// A dimension seen as outer × length × inner, where `length` is the same for a whole region of the program. A chunk is
// a range of that middle part.
struct Cut {
  int64_t dim = -1;  // or -1 for an array that every chunk needs whole
  int64_t outer = 1;
  int64_t inner = 1;

  auto operator<=>(const Cut&) const = default;
};

// Of an instruction's operands, and then of its one result.
using Cuts = std::vector<Cut>;

// How all of an instruction's arrays are cut if the one at `array` is, so that its chunks are computed apart and with
// the same bits. Nothing if they cannot be.
std::optional<Cuts> spread_cut(const Instruction& instruction, size_t array, const Cut& cut);

// Chunk i is [bounds[i], bounds[i + 1]) of the length, which is the last bound.
Values split_into_chunks(Builder& builder, Value whole, const Cut& cut, const Dims& bounds);
Value join_chunks(Builder& builder, Values chunks, const Cut& cut);
Dims chunk_dims(Dims dims, const Cut& cut, int64_t length);

}  // namespace stretto::overlap
