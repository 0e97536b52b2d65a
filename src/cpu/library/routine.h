// Precompiled operations. A routine is planned once for its sizes and strides, and then run many times.
#pragma once

#include <cstddef>
#include <memory>

#include "base/knobs.h"
#include "cpu/library/machine.h"
#include "ir/graph.h"
#include "runtime/thread_pool.h"

namespace stretto::cpu {

// Strides count elements and are not negative. An operand's may be 0. No array is empty.
struct View {
  ElementType type = ElementType::kF32;
  Dims dims;
  Dims strides;
};

class Routine {
 public:
  virtual ~Routine() = default;

  // What `run` needs, for all of the threads it was planned for.
  virtual int64_t scratch_bytes() const { return 0; }

  // `arrays` holds the operands, then the results, which overlap nothing. `scratch` is aligned to 64 bytes and holds
  // garbage. `pool` has the planned number of threads, and is not touched if that is 1. It allocates nothing, and
  // many threads may call it at once.
  virtual void run(void* const* arrays, std::byte* scratch, ThreadPool& pool) const = 0;
};

// Whether `instruction`, with its types and attributes, is one that make_routine takes.
bool has_routine(const Instruction& instruction);

// `arrays` describes the operands, then the results. Their sizes stand for the instruction's, and may be smaller
// along dimensions that are computed independently: a dot's batch and free dimensions, and those that a cumulative,
// sort, top-k or FFT does not work along. A convolution's arrays are dense, in some order of their dimensions.
// A transpose's operand is described as it is, and the routine permutes it.
std::unique_ptr<Routine> make_routine(const Instruction& instruction, const std::vector<View>& arrays,
                                      const Machine& machine, const Knobs& knobs = {});

// A dot packs nothing of its right operand if that lies in memory as [n / width][k][width], for this width.
// `rows` is the number of rows of the left operand.
int64_t dot_panel_width(ElementType type, int64_t rows, const Machine& machine);

}  // namespace stretto::cpu
