// A nest's variables as the digits of one number, so that neighbouring threads touch neighbouring memory.
#pragma once

#include "kernel/nest.h"

namespace llvm {
class Value;
}

namespace stretto {
class ValueEmitter;
}

namespace stretto::cuda {

class GpuEmitter;

struct ThreadSpace {
  // Most significant first. Each runs through the last of its variables as far as all of them would go together, which
  // every index allows; the others stay 0.
  std::vector<std::vector<int>> digits;
  Dims extents;

  int64_t size() const { return product(extents); }
  void erase(size_t digit);
  void bind(size_t digit, llvm::Value* value, GpuEmitter& emitter, ValueEmitter& values) const;
  void bind_all(llvm::Value* number, GpuEmitter& emitter, ValueEmitter& values) const;
};

// In the order given.
ThreadSpace ordered_space(const Nest& nest, const std::vector<int>& variables);
// With the digit last along which most memory is adjacent.
ThreadSpace coalesced_space(const Nest& nest, const std::vector<int>& variables);

// Whether a step of the variable leads to the next element, real or complex.
inline bool runs_along(const Affine& index, int variable) {
  const int64_t scale = std::abs(index.scale_of(variable));
  return scale == 1 || scale == 2;
}

// The bytes of the nest's accesses that run along the variable. Those of a store count twice.
double adjacent_bytes(const Nest& nest, int variable);

// How many neighbouring points of the space fill 16 bytes of the widest access that runs along them.
int64_t usual_run_width(const Nest& nest, const ThreadSpace& space);
// The greatest power of two up to `most` such that runs of that many points never leave the last digit.
int64_t most_run_width(const ThreadSpace& space, int64_t most);

}  // namespace stretto::cuda
