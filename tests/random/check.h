// Compares a compiled program with the interpreter.
#pragma once

#include "base/flags.h"
#include "random/program.h"
#include "runtime/executable.h"

namespace stretto::random {

// What went wrong, or nothing if the compiled program gives the interpreter's bits, any NaN for any other, and writes
// only to its results. Subnormals are kept; other flags come from the environment.
std::string fault_of(const Program& program);

using ByDevice = std::vector<std::vector<Literal>>;

ByDevice shards_of(const std::vector<Literal>& arrays, const std::vector<std::optional<Sharding>>& shardings,
                   int64_t devices);
// For partitioned modules: how the interpreter's results for two of them differ, and how the compiled results of one
// differ from the interpreter's.
std::string difference_on_devices(const Module& before, const Module& after, const ByDevice& arguments);
std::string fault_of_partitioned(const Module& module, const ByDevice& arguments, const Flags& flags);

// The same for a program that is already compiled, and results that are known.
std::string fault_of_runs(const Executable& executable, const Program& program, const std::vector<Literal>& expected);

// For a module with shardings. Partitioned and interpreted, it must give each device its shard of `expected`, and
// compiled, the same again, unless the flags ask for the interpreter.
std::string fault_of_partitioning(Program program, const std::vector<Literal>& expected, const Flags& flags);
// That, for a program's random mesh, against one device.
std::string fault_on_devices(const Program& program, const Flags& flags);

// As `fault_of`, from a child process, so that a crash or a hang is one more fault.
// The caller must never have started a thread, as compiling does.
std::string isolated_fault_of(const Program& program, int timeout_seconds);

// Where two arrays of one shape differ, any NaN standing for any other, or nothing if they do not.
std::string difference(const Literal& expected, const Literal& actual);

// The interpreter's results, with subnormals kept.
std::vector<Literal> expected_results(const Program& program);

}  // namespace stretto::random
