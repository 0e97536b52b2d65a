#pragma once

#include "base/flags.h"
#include "cost/cost_model.h"
#include "cpu/launch_builder.h"
#include "ir/hlo_printer.h"

namespace stretto::cpu {

struct Plan {
  std::unique_ptr<Sequence> sequence;
  std::vector<Flight> flights;
  std::string memory_report;  // only if the flags ask for dumps
};

// Groups a fused computation's fusions into tiled launches, schedules them and assigns their buffers. The instructions
// are left in the order in which they run. The plan refers to them, and to functions of the context that are yet to be
// generated. Throws RESOURCE_EXHAUSTED, which mentions `name`, if it cannot fit on the device.
Plan plan(Computation& computation, const Dims& donated_parameters, std::string_view name, const Context& context,
          const CostModel& model, const Flags& flags);

}  // namespace stretto::cpu
