// All the work on memory that a collective does: copies, and subtrees of the canonical tree.
#pragma once

#include <span>

#include "ir/opcode.h"
#include "ir/shape.h"

namespace stretto::comm {

// Bytes of a buffer: runs of `run_bytes` that start `stride` apart, from the one numbered `start` on.
struct Region {
  int buffer = -1;
  int64_t offset = 0;
  int64_t run_bytes = INT64_MAX;
  int64_t stride = 0;
  int64_t start = 0;

  Region advanced(int64_t bytes) const { return {buffer, offset, run_bytes, stride, start + bytes}; }
  bool is_contiguous(int64_t bytes) const { return bytes <= run_bytes - start % run_bytes; }
  std::byte* address(std::span<std::byte* const> buffers) const {
    return buffers[buffer] + offset + start / run_bytes * stride + start % run_bytes;
  }
};

// Part `index` of `parts` equal ones along a dimension of the array in `buffer`.
Region part_of(int buffer, const Shape& shape, int64_t dim, int64_t index, int64_t parts);

// The value of a subtree: one member's elements as they are, or the unrounded result of several.
struct Term {
  Region region;
  int64_t members = 1;
};

// Every target receives the tree over the terms. With one term that is a copy.
struct Piece {
  int64_t elements = 0;
  std::vector<Term> terms;
  std::vector<Region> targets;
  ElementType type = ElementType::kU8;
  Opcode combiner = Opcode::kAdd;
  bool is_root = true;  // if not, the targets receive a term

  // What it reads and writes.
  int64_t traffic_bytes() const { return elements * byte_width(type) * (std::ssize(terms) + std::ssize(targets)); }
};

inline Piece copy_piece(Region from, std::vector<Region> to, int64_t bytes) { return {bytes, {{from}}, std::move(to)}; }

// The bytes in each element of a term.
int term_width(Opcode combiner, ElementType type, int64_t members);

// Does the elements from `begin` to `end`, in the thread's floating-point mode. Nothing need be aligned.
void run_piece(const Piece& piece, int64_t begin, int64_t end, std::span<std::byte* const> buffers);

}  // namespace stretto::comm
