#pragma once

#include "cpu/library/microkernel.h"

namespace stretto::cpu {

// The tiles and vector width of AVX-512 or NEON, in the host's instructions. Null for types that are left out.
const Microkernels* foreign_microkernels(Isa isa, ElementType type);

}  // namespace stretto::cpu
