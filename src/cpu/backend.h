// The CPU back end, as the pipeline uses it.
#pragma once

#include "base/flags.h"
#include "cpu/library/machine.h"
#include "numerics/float_mode.h"
#include "passes/fused_program.h"
#include "runtime/executable.h"
#include "runtime/tunable.h"

namespace stretto::cpu {

// Schedules the program, assigns its buffers, and generates its code unless `stored_code` already holds it.
// For another architecture, only the stored code is of use: the routines are planned with this one's kernels, which
// changes their scratch memory but no generated code. `tuner` may be null.
std::unique_ptr<Executable> make_executable(FusedProgram program, const Machine& machine, const Flags& flags,
                                            Subnormals subnormals, std::string_view stored_code, Tuner* tuner);

}  // namespace stretto::cpu
