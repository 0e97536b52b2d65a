// A routine fusion as a call of the library on strided views.
#pragma once

#include "cpu/library/routine.h"
#include "ir/instruction_kinds.h"
#include "kernel/tiling.h"

namespace stretto::cpu {

class RoutineCall {
 public:
  explicit RoutineCall(const Instruction& fusion);

  bool contracts() const { return is_contraction(operation_); }
  // Arrays are the fusion's operands, then its results.
  int64_t first_byte(size_t array) const { return offsets_[array] * byte_width(views_[array].type); }
  Footprint footprint(const std::vector<int>& values, const Machine& machine) const;
  // For tiles that take one index of each of `axes`, which are dimensions of the footprint, but `length` of the last.
  std::unique_ptr<Routine> plan(const std::vector<int>& axes, int64_t length, const Machine& machine,
                                const Knobs& knobs) const;

 private:
  // A dimension along which elements are computed independently.
  struct Independent {
    Dims dims;  // by array: which of its dimensions this is, or -1
    int64_t extent = 1;
    int64_t least_step = 1;
  };

  void find_independent_dot_dims();
  double operations(const Machine& machine) const;

  const Instruction& operation_;
  std::vector<View> views_;
  Dims offsets_;
  std::vector<Independent> independent_;
};

}  // namespace stretto::cpu
