// What one GPU queues for one collective. Every member works out its own from the same facts, so the two ends of each
// message agree without talking.
#pragma once

#include <compare>
#include <variant>

#include "comm/route.h"

namespace stretto::cuda {

// Arrays are the collective's operands, its results, and then its scratch.
struct Place {
  int array = 0;
  int64_t offset = 0;

  Place operator+(int64_t bytes) const { return {array, offset + bytes}; }
  bool operator==(const Place&) const = default;
};

// A kernel from one dense array to another.
struct CollectiveKernel {
  enum class Kind : uint8_t {
    kTree,       // [terms, elements] to [elements], by the halving tree
    kTranspose,  // [a, b, c] to [b, a, c]
  };
  Kind kind = Kind::kTree;
  Dims dims;
  ElementType from = ElementType::kU8, to = ElementType::kU8;
  Opcode combiner = Opcode::kAdd;

  auto operator<=>(const CollectiveKernel&) const = default;
};

struct Recipe {
  struct Launch {
    CollectiveKernel kernel;
    Place from, to;
  };
  struct Copy {
    Place from, to;
    int64_t bytes;
  };
  struct Zero {
    Place to;
    int64_t words;
  };
  struct Message {
    int64_t peer;  // its number in the program
    bool is_sent;
    Place place;
    int64_t bytes;
  };
  using Exchange = std::vector<Message>;
  using Step = std::variant<Launch, Copy, Zero, Exchange>;

  std::vector<Step> steps;
  // The first member of the first group needs all the scratch and kernels that any does.
  int64_t scratch_bytes = 0;
  int64_t reducers = 0, shards = 0;  // of a reduction, over all members
};

// A collective, and what else its recipes depend on.
struct Occasion {
  Occasion(const Instruction& collective, const Distribution& distribution, const comm::Shaping& shaping);

  const Instruction& collective;
  const Distribution& distribution;
  comm::Shaping shaping;
  bool crosses_processes = false;
  // If every group has equally many members in each of its several processes, side by side: that number. Else 1.
  int64_t neighbours = 1;
};

// For ragged-all-to-all, it only gathers the table of comm/ragged_moves.h at the start of the scratch.
Recipe recipe_of(const Occasion& occasion, int64_t device);
// The rest of a ragged-all-to-all. Throws INVALID_ARGUMENT if a slice is out of bounds.
Recipe recipe_of_ragged_slices(const Occasion& occasion, int64_t device, const std::byte* table);

}  // namespace stretto::cuda
