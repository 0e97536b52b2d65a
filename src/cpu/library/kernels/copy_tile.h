#pragma once

#include <cstddef>

#include "cpu/library/machine.h"

namespace stretto::cpu {

// Steps are in bytes.
struct CopyAxis {
  int64_t size = 1;
  int64_t from_step = 0;
  int64_t to_step = 0;
};

// Copies a rectangle of elements of any size. It is quickest if `inner` is the axis that is dense in `to`.
template <Isa>
void copy_tile(const void* from, void* to, int64_t element_bytes, CopyAxis outer, CopyAxis inner);

using CopyTile = void (*)(const void*, void*, int64_t, CopyAxis, CopyAxis);

}  // namespace stretto::cpu
