// Dots as calls of cuBLASLt, and convolutions as calls of cuDNN.
#pragma once

#include "cuda/libraries/call_planner.h"

namespace stretto::cuda {

// A fusion of one dot or convolution of floats, with views before it, and at most a transpose and a rounding after it.
struct BareContraction {
  CallPlanner& planner;
  const Instruction& operation;
  Builder::Value lhs, rhs;
  Dims stored_order;  // the operation's dimension that each of the result's is
  const Knobs& knobs;

  // Its place among the library's suggestions.
  int choose_algorithm() const;
  // With the operation's dimensions, and a type that libraries give: that of the sums or of the operands. It is a view
  // of the fusion's result if that has such a type.
  Builder::Value result() const;
  // From a value like that.
  void assign_result(Builder::Value value) const;
};

// These return whether the library can run it.
bool plan_cublaslt_call(const BareContraction& dot, const Target& target);
bool plan_cudnn_call(const BareContraction& convolution, bool must_repeat);

}  // namespace stretto::cuda
