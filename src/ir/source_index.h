#pragma once

#include "ir/graph.h"

namespace stretto {

// Takes an index in the result of a broadcast, transpose, reverse or slice to the index in its operand. Coordinates
// are numbers or expressions. Returns false, and changes nothing, for any other operation.
template <typename Coordinate>
bool to_source_index(const Instruction& instruction, std::vector<Coordinate>& index) {
  switch (instruction.opcode) {
    case Opcode::kBroadcast:
      index = pick(index, instruction.dimensions());
      return true;
    case Opcode::kTranspose:
      index = pick(index, inverse_permutation(instruction.dimensions()));
      return true;
    case Opcode::kReverse:
      for (int64_t dim : instruction.dimensions()) index[dim] = instruction.shape.dims[dim] - 1 - index[dim];
      return true;
    case Opcode::kSlice: {
      const auto& slice = instruction.get<Slice>();
      for (size_t i = 0; i < index.size(); ++i) index[i] = index[i] * slice.strides[i] + slice.starts[i];
      return true;
    }
    default:
      return false;
  }
}

}  // namespace stretto
