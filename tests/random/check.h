// Compares a compiled program with the interpreter.
#pragma once

#include "base/flags.h"
#include "numerics/float_mode.h"
#include "random/program.h"
#include "runtime/executable.h"

namespace stretto::random {

// What went wrong, or nothing if the compiled program gives the interpreter's bits, any NaN for any other, and writes
// only to its results.
std::string fault_of(const Program& program);

// Those of the environment, with the program's threads. Without a variation, subnormals are kept.
Flags flags_for(const Program& program);
// With the tuner picks of the variation, if there is one.
std::unique_ptr<Executable> compile_varied(Module module, const Flags& flags, std::optional<uint64_t> variation);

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
// That, for a program's random mesh, against one device. With a variation, the oracle is instead the interpreter on the
// program as default flags partition it, with its sums as they are.
std::string fault_on_devices(const Program& program, const Flags& flags);

// Where two arrays of one shape differ, any NaN standing for any other, or nothing if they do not.
std::string difference(const Literal& expected, const Literal& actual);

// The interpreter's results.
std::vector<Literal> expected_results(const Program& program, Subnormals subnormals = Subnormals::kKeep);

// What `oracle` gives with subnormals kept. Flushing is within the promise only where the oracle then gives the same,
// so `flags` keep subnormals if it does not.
ByDevice settle_subnormals(Flags& flags, const std::function<ByDevice(Subnormals)>& oracle);

}  // namespace stretto::random
