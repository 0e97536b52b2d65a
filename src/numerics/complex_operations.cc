#include "numerics/complex_operations.h"

#include "numerics/scalar_operators.h"

namespace stretto {

Element apply_complex(Opcode opcode, Element a, Element b) {
  switch (opcode) {
    case Opcode::kAdd:
      return {a.value + b.value, a.imag + b.imag};
    case Opcode::kSubtract:
      return {a.value - b.value, a.imag - b.imag};
    case Opcode::kMultiply:
      return {a.value * b.value - a.imag * b.imag, a.value * b.imag + a.imag * b.value};
    case Opcode::kNegate:
      return {-a.value, -a.imag};
    default:
      return {};
  }
}

}  // namespace stretto
