// The machine that this process compiles for.
#pragma once

#include <optional>

#include "base/flags.h"
#include "cpu/library/machine.h"

namespace stretto {

// This one as the flags limit it, and in a job no more than the least of its machines.
cpu::Machine target_machine(const Flags& flags);

// Tile groups decide the order of collectives, so the processes of a job must plan for one machine. They call this at
// start-up, all with the same. Its threads reach compiles as a flag.
void set_job_machine(const std::optional<cpu::Machine>& machine);

// What both can do. They have one architecture.
cpu::Machine least_of(const cpu::Machine& a, const cpu::Machine& b);

}  // namespace stretto
