// Bounds on the elements of integer and boolean arrays. They remove the index wrapping and bounds checks that JAX
// puts round every index, wherever the index comes from a loop counter or an iota.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace stretto {

// Holds every s64 and u64, and their sums.
using WideInteger = __int128;

// Both ends are included.
struct Range {
  WideInteger low = 0;
  WideInteger high = 0;

  bool within(const Range& other) const { return low >= other.low && high <= other.high; }
};

inline bool has_range(ElementType type) { return is_integer(type) || type == ElementType::kPred; }
// All values of a type that `has_range`.
Range range_of_type(ElementType type);
// The value of a scalar integer constant.
std::optional<WideInteger> constant_integer(const Instruction& value);

// By position. Parameters past the end, like those that have none, may hold anything.
using ParameterRanges = std::vector<std::optional<Range>>;

class ValueRanges {
 public:
  // `computation` may grow meanwhile, but must not otherwise change.
  explicit ValueRanges(const Computation& computation, ParameterRanges parameters = {})
      : computation_(computation), parameters_(std::move(parameters)) {}

  // For an instruction of the computation.
  Range of(const Instruction* value);
  // For an instruction whose operands are in the computation.
  Range infer(const Instruction& instruction);

 private:
  std::optional<Range> infer_unwrapped(const Instruction& instruction);

  const Computation& computation_;
  ParameterRanges parameters_;
  std::vector<Range> ranges_;  // by id
};

}  // namespace stretto
