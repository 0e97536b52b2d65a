#include "numerics/identity.h"

#include "numerics/elementwise.h"

namespace stretto {

Literal identity_of(Opcode combiner, ElementType type) {
  Literal identity(Shape{type});
  ScalarGraph graph;
  const Scalar value = identity_element(graph, combiner, type).value;
  std::memcpy(identity.data(), &value.node().immediate, byte_width(value.type()));
  return identity;
}

}  // namespace stretto
