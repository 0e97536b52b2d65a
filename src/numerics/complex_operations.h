#pragma once

#include "numerics/elementwise.h"

namespace stretto {

// An operation on one or two complex numbers. abs gives a real number. Empty if there is no such operation.
Element apply_complex(Opcode opcode, Element lhs, Element rhs);

}  // namespace stretto
