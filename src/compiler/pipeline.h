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

namespace cuda {
class Gpu;
struct GpuDescription;
}  // namespace cuda

// `stored_code` is empty, or the Executable::stored_code() of the same program and flags, which then saves generating
// code. It is ignored if it is for another machine. The flags choose the interpreter, this machine or its GPUs. A
// `tuner` takes the place of the one that they ask for.
std::unique_ptr<Executable> compile(Module module, const Flags& flags, std::string_view stored_code = {},
                                    Tuner* tuner = nullptr);

// For a given machine, which may be another than this one if only the stored code is wanted, or else for the
// interpreter.
std::unique_ptr<Executable> compile_for(const std::optional<cpu::Machine>& machine, Module module, const Flags& flags,
                                        std::string_view stored_code = {}, Tuner* tuner = nullptr);

// For a given kind of GPU. Kernels are timed only on `live`, which is one of that kind.
std::unique_ptr<Executable> compile_for_gpu(const cuda::GpuDescription& gpu, Module module, const Flags& flags,
                                            std::string_view stored_code = {}, Tuner* tuner = nullptr,
                                            cuda::Gpu* live = nullptr);

// The modules of what was compiled for a GPU, each with the name by which its plan knows it.
std::vector<std::pair<std::string, std::string_view>> ptx_files(const Executable& executable);

// What the passes know of the devices. `stretto plan` has one for GPUs too.
struct PassTarget {
  const CostModel& costs;  // which no probe or profile has touched
  std::function<void(Module&)> expand;
  std::function<bool(const Instruction&)> has_routine;
  PanelWidth panel_width;  // empty if the devices' own libraries choose layouts
  OverlapOptions overlap;
  bool has_epilogues = false;       // as in FusionLimits
  bool has_own_collectives = true;  // or else a library chooses their algorithms
};

PassTarget cpu_target(const cpu::Machine& machine, const CostModel& costs);

// The passes after partitioning that no flag or target affects. `lacks_constants` is for a dump that left them out.
void prepare(Module& module, Dumps& dumps, bool lacks_constants = false);

// The passes from such a module to one that is ready to be scheduled.
void optimise(FusedProgram& program, const PassTarget& target, const Flags& flags, Dumps& dumps);

}  // namespace stretto
