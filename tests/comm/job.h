// A job of several pretend processes within this one, which runs programs as the plugin does.
#pragma once

#include <deque>
#include <optional>

#include "comm/fabric.h"
#include "comm/memory_network.h"
#include "random/random.h"
#include "runtime/trace.h"

namespace stretto::pretend {

using Arrays = std::vector<Literal>;

// What a device does in a run.
using Body = std::function<void(const Module& module, std::span<void* const> arguments, std::span<void* const> results,
                                const RunOptions& options)>;

// For a module whose results are those of collectives on its parameters: the executor starts all, then waits for them
// in an order of the device's own.
void overlap_all(const Module& module, std::span<void* const> arguments, std::span<void* const> results,
                 const RunOptions& options);
void interpret_alone(const Module& module, std::span<void* const> arguments, std::span<void* const> results,
                     const RunOptions& options);

// A program as one process has loaded it.
struct Loaded {
  int process;
  Dims device_ids;
  std::shared_ptr<const LoadedProgram> program;
  std::shared_ptr<const Ensemble> ensemble;
};

// One process's part of a run.
struct Started {
  const Module* module;
  Dims devices;  // their numbers in the program
  std::vector<Launched> launched;
  std::shared_ptr<const LoadedProgram> program;

  // These wait. `by_device` has a place for each of the program's.
  void collect(std::vector<Arrays>& by_device) const;
  std::vector<std::string> errors() const;  // empty for a device that had none
};

// Accelerators in place of the host's devices.
struct Hardware {
  std::vector<Accelerator*> accelerators;  // by device
  std::function<std::unique_ptr<Fabric>(std::shared_ptr<Transport>)> make_fabric;
};

class Job {
 public:
  // The process of each device. All processes share `threads` cores.
  explicit Job(Dims processes, int threads = 2, int64_t arena_bytes = INT64_MAX, const Hardware& hardware = {});

  MemoryNetwork& network() { return network_; }
  int process_count() const { return static_cast<int>(fabrics_.size()); }

  // On all devices, unless some are named.
  Loaded load(int process, const Module& module, const Flags& flags = {}, const Body& body = overlap_all,
              Dims device_ids = {}) const;
  Loaded load(int process, std::unique_ptr<Executable> executable, Flags flags = {}, Dims device_ids = {}) const;
  // The arguments are by device, for all of the program's.
  Started start(const Loaded& loaded, const std::vector<Arrays>& arguments);
  // In every process that has one of the devices.
  std::vector<Arrays> run(const Module& module, const std::vector<Arrays>& arguments, const Flags& flags = {},
                          const Body& body = overlap_all);

 private:
  const Dims processes_;
  const int threads_;
  MemoryNetwork network_;
  const bool has_accelerators_;
  std::vector<std::unique_ptr<Fabric>> fabrics_;
  std::deque<Device> devices_;
};

// Parses `lines` as the entry of a program for several devices.
Module module_of(int devices, const std::string& lines, const std::string& name = "m", const std::string& bodies = "");
// Device 2 and 3 go twice round a loop that all-reduces among `groups`, and the other two not at all.
Module loop_of_uneven_trips(const std::string& groups);
// Each of two devices takes a branch of its own, with an all-reduce of both.
Module branches_that_part();

// With NaN and infinity here and there.
std::vector<Arrays> random_arguments(random::Random& random, const Module& module, int64_t devices);
// Empty if the bits are the same, a NaN's aside.
std::string first_difference(const std::vector<Arrays>& actual, const std::vector<Arrays>& expected);

}  // namespace stretto::pretend
