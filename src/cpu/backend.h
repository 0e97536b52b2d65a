// The CPU back end, as the pipeline uses it.
#pragma once

#include "cpu/library/machine.h"
#include "numerics/float_mode.h"
#include "passes/fuse.h"
#include "runtime/executable.h"

namespace stretto::cpu {

// Schedules a fused module, assigns its buffers, and generates its code unless `stored_code` already holds it.
std::unique_ptr<Executable> make_executable(Module module, const TripCounts& trip_counts, const Machine& machine,
                                            Subnormals subnormals, std::string_view stored_code);

}  // namespace stretto::cpu
