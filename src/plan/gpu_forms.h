// What a GPU's libraries do in one kernel, in place of the CPU's expansions. The result is priced, and never run.
#pragma once

#include "ir/graph.h"

namespace stretto::plan {

// A dot of 8-bit floats that were converted up, and perhaps scaled, reads them as they are.
void absorb_gemm_conversions(Module& module);

bool has_gpu_routine(const Instruction& instruction);

}  // namespace stretto::plan
