// This machine, as the cost model sees it.
#pragma once

#include "cost/unified_model.h"
#include "cpu/library/machine.h"

namespace stretto::cpu {

// The processor's model and the instructions in use, fit for a file's name. It is the device's key in tables, and its
// calibration is in the directory of this name under `calibration_root()`.
std::string machine_type(const Machine& machine);

// What the package ships for this instruction set, as it was measured.
Cluster uncalibrated_cluster(const Machine& machine);

// From this type of machine's calibration, or else from the shipped tables. It measures nothing. `machine.threads` is
// what the process has, and its `devices` share the cores and the memory.
Cluster local_cluster(const Machine& machine, int64_t devices = 1);

enum class Probe : bool { kIgnore, kUse };

// The prices of a module that is compiled here. What decides a program's structure ignores the probe. No file is
// read until a price is asked for, unless a flag names one.
std::unique_ptr<CostModel> cost_model_for(const Machine& machine, const Module& module, const Flags& flags,
                                          Probe probe = Probe::kUse);

}  // namespace stretto::cpu
