// Transposes, slices and reshapes as strides over memory that is already there.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace stretto {

// In elements.
struct Strides {
  Dims strides;
  int64_t offset = 0;
};

bool is_view(const Instruction& instruction);

// Where the elements of `value` lie in `source`, from which it comes by views alone. Nothing if strides cannot say.
std::optional<Strides> strides_in(const Instruction& source, const Instruction& value);

// The furthest source in which `value` has strides, with a stride of 1 among them.
Instruction* view_source(Instruction* value);

}  // namespace stretto
