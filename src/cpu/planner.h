#pragma once

#include "cpu/launch_builder.h"

namespace stretto::cpu {

// Orders a fused computation, groups its fusions into tiled launches and assigns its buffers. The instructions are left
// in the order in which they run. The plan refers to them, and to functions of the context that are yet to be
// generated.
std::unique_ptr<Sequence> plan(Computation& computation, const Dims& donated_parameters, const Context& context);

}  // namespace stretto::cpu
