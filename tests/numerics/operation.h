// Runs one element-wise operation on arrays, for tests.
#pragma once

#include "numerics/elementwise.h"

namespace stretto {

struct Operation {
  Opcode opcode;
  ElementType from;
  ElementType to = from;
  Attributes attributes;

  Element build(ScalarGraph& graph) const;
  // The operands and the result are dense arrays.
  void run(std::span<const void* const> operands, void* result, int64_t count) const;

  template <typename Result, typename T>
  std::vector<Result> on(const std::vector<T>& a, const std::vector<T>& b = {}) const {
    std::vector<Result> result(a.size());
    run(std::array<const void*, 2>{a.data(), b.data()}, result.data(), std::ssize(a));
    return result;
  }
};

// How many nodes `result` needs, apart from constants, inputs, calls and bit casts.
int operation_count(Scalar result);

}  // namespace stretto
