#pragma once

#include "cpu/library/routine.h"

namespace stretto::cpu {

// Copies an array to one of the same type and sizes, but other strides. It needs no scratch.
std::unique_ptr<Routine> make_copy(const View& from, const View& to, const Machine& machine);

// Dimension i of the result is dimension order[i] of `view`.
inline View permuted(const View& view, const Dims& order) {
  return {view.type, pick(view.dims, order), pick(view.strides, order)};
}

}  // namespace stretto::cpu
