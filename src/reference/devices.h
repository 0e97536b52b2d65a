// The interpreter on several devices at once: the definition of what a partitioned program computes.
#pragma once

#include "reference/interpreter.h"

namespace stretto {

// `arguments` and the results go by device. It uses no threads: the devices take each instruction in step, and part
// ways at branches and loops. A collective that only some of a group reach throws FAILED_PRECONDITION.
std::vector<std::vector<Literal>> interpret_on_devices(const Computation& computation,
                                                       std::vector<std::vector<Literal>> arguments,
                                                       const InterpretOptions& options = {});

}  // namespace stretto
