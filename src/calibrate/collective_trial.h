// One collective on live devices, to be timed.
#pragma once

#include "comm/fabric.h"
#include "cost/tables.h"

namespace stretto::calibrate {

// What the row describes, on f32, for all of its groups' devices.
Module collective_program(const CollectiveRow& row, Collective::Algorithm algorithm);

// Of the operand and the result on one device.
int64_t bytes_per_device(const CollectiveRow& row);

// The median time of `runs` runs, after one that is not counted. Each device of this process gets a thread, and a GPU
// if the flags choose those.
double time_collective(const Fabric& fabric, const Module& program, const Flags& flags, int runs);

// As many as fit in the time, up to the documented 20.
int runs_within(double budget_seconds, double seconds_each);

}  // namespace stretto::calibrate
