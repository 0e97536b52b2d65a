// The arithmetic of a reducing collective, on adjacent elements at any alignment.
#pragma once

#include <functional>

#include "ir/element_type.h"
#include "ir/opcode.h"

namespace stretto::comm {

struct ElementLoops {
  // The calling thread's own.
  static ElementLoops& of(Opcode combiner, ElementType type);

  // In the type that is carried. The result may be the very memory of an operand.
  std::function<void(const std::byte* lhs, const std::byte* rhs, std::byte* result, int64_t count)> combine;
  // To and from that type, if it is wider.
  std::function<void(const std::byte* from, std::byte* to, int64_t count)> widen, narrow;
};

}  // namespace stretto::comm
