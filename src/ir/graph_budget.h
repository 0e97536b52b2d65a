// Bounds the memory and time that reading a program takes. Inlined calls, flattened tuples, repeated values and lists
// of devices all let a few bytes of input stand for any amount.
#pragma once

#include "ir/graph.h"

namespace stretto {

// While one exists, each instruction that its thread makes counts against limits::kInstructions, copies included.
// So does each kInstructionBytes of anything else that is spent. Without one, nothing counts.
class GraphBudget {
 public:
  static constexpr int64_t kInstructionBytes = 512;

  GraphBudget();
  GraphBudget(const GraphBudget&) = delete;
  GraphBudget& operator=(const GraphBudget&) = delete;
  ~GraphBudget();

  // Each throws RESOURCE_EXHAUSTED once too much is spent.
  static void spend(int64_t bytes);
  static void spend(const Shape& shape);
  static void spend(const std::vector<Dims>& groups);
  static void spend(const Instruction& instruction);

 private:
  GraphBudget* outer_;
  int64_t bytes_ = 0;
};

// The most bodies that lie one inside another.
int body_depth(const Computation& computation);

// An array full of `scalar`, at the budget's expense.
Literal repeated(const Literal& scalar, const Shape& shape);

}  // namespace stretto
