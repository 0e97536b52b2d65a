// The way from a verified graph to something that runs.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/flags.h"
#include "compiler/dump.h"
#include "cost/cost_model.h"
#include "cpu/backend.h"
#include "overlap/create_overlap.h"
#include "passes/layout.h"
#include "runtime/executable.h"

namespace stretto {

// `stored_code` is empty, or the Executable::stored_code() of the same program and flags, which then saves generating
// code. It is ignored if it is for another machine.
std::unique_ptr<Executable> compile(Module module, const Flags& flags, std::string_view stored_code = {});

// For a given machine, which may be another than this one if only the stored code is wanted, or else for the
// interpreter. A `tuner` takes the place of the one that the flags ask for.
std::unique_ptr<Executable> compile_for(const std::optional<cpu::Machine>& machine, Module module, const Flags& flags,
                                        std::string_view stored_code = {}, Tuner* tuner = nullptr);

// What the passes know of the devices. `stretto plan` has one for GPUs too.
struct PassTarget {
  const CostModel& costs;  // which no probe or profile has touched
  std::function<void(Module&)> expand;
  std::function<bool(const Instruction&)> has_routine;
  PanelWidth panel_width;  // empty if the devices' own libraries choose layouts and the algorithms of collectives
  OverlapOptions overlap;
};

PassTarget cpu_target(const cpu::Machine& machine, const CostModel& costs);

// The passes after partitioning that no flag or target affects. `lacks_constants` is for a dump that left them out.
void prepare(Module& module, Dumps& dumps, bool lacks_constants = false);

// The passes from such a module to one that is ready to be scheduled.
void optimise(FusedProgram& program, const PassTarget& target, const Flags& flags, Dumps& dumps);

}  // namespace stretto
