// Plans a library's call together with the generated kernels that arrange arrays for it, which are written as ordinary
// operations.
#pragma once

#include "cuda/codegen/kernel.h"
#include "cuda/libraries/loading.h"
#include "ir/builder.h"

namespace stretto::cuda {

// Where a view's elements lie.
struct Place {
  ArrayReference start;
  Dims strides;  // in elements
};

// Its values are expressions over the plan's arrays. They read those as they are at the time of `assign`.
class CallPlanner : public Builder {
 public:
  // For the instruction's operands and results.
  CallPlanner(const Instruction& instruction, const Target& target);

  // An operand, or beyond those a result.
  Value array(size_t number) const { return arrays_->parameters[number]; }
  Value temporary(const Shape& shape);
  Workspace workspace(int64_t bytes);

  // Adds kernels that fill `array`, which may be reshaped, with a value of as many elements. That may read the array
  // only at the element that it gives. It is computed element by element, and only its last operation may reduce.
  void assign(Value array, Value value);
  // A new temporary that holds the value.
  Value stored(Value value);
  // Nothing unless the value is a view of an array that strides can describe.
  static std::optional<Place> place_of(Value value);

  // Puts the call after the kernels so far.
  void call(LibraryCall call);
  FusionPlan finish();

 private:
  CallPlanner(std::unique_ptr<Computation> arrays, const Target& target);

  std::unique_ptr<Computation> arrays_;  // its parameters are the plan's arrays
  const Target& target_;
  FusionPlan plan_;
  size_t earlier_launches_ = 0;
};

}  // namespace stretto::cuda
