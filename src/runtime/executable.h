// What a back end makes of a program, as the front doors see it.
#pragma once

#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace stretto {

// Runs what is not Stretto's to compute: custom calls, and transfers to and from the host.
class HostCalls {
 public:
  virtual ~HostCalls() = default;
  // One pointer for each operand and result, tokens included. An aliased result is its operand's memory.
  // Called on the thread that runs the program. May throw.
  virtual void call(const Instruction& instruction, std::span<void* const> operands,
                    std::span<void* const> results) = 0;
};

// Receives the time of each step of a run. Called from any thread.
class StepObserver {
 public:
  virtual ~StepObserver() = default;
  // Times are of std::chrono::system_clock. `instruction` lives as long as the executable.
  virtual void step_ran(const Instruction& instruction, int64_t start_ns, int64_t end_ns) = 0;
};

class Accelerator;
class Communicator;

struct RunOptions {
  HostCalls* host = nullptr;
  StepObserver* observer = nullptr;
  const std::atomic<bool>* cancelled = nullptr;  // loops poll it, and the run throws CANCELLED
  Communicator* communicator = nullptr;          // needed by a program for several devices
  Accelerator* accelerator = nullptr;            // that holds the arguments and results; null for the host
};

struct ExecutableStats {
  int64_t temporary_bytes = 0;
  int64_t code_bytes = 0;
  // A rough estimate for one core. Infinite if the program has a loop of unknown length or calls the host.
  double seconds = 0;
};

class Executable {
 public:
  virtual ~Executable() = default;

  // The program as it runs. Its parameters, results and donations are those of the one compiled.
  virtual const Module& module() const = 0;
  virtual ExecutableStats stats() const = 0;
  // Its steps and their buffers, for people to read.
  virtual std::string describe_plan() const { return {}; }
  // The module's text, with the start and the estimates of each collective. Empty if it is not scheduled.
  virtual std::string describe_schedule() const { return {}; }
  // Where its memory goes. Empty unless it was compiled with dumps.
  virtual std::string describe_memory() const { return {}; }
  // Its machine code, in a form that only `compile` reads. Empty if it has none.
  virtual std::string stored_code() const { return {}; }

  // Returns when the results are written. Many threads may call it at once. Arrays are dense and row-major, and
  // aligned to their element. A result that takes over a donated parameter must be given that parameter's memory;
  // no other result overlaps anything, and no other argument is written to.
  virtual void run(std::span<void* const> arguments, std::span<void* const> results,
                   const RunOptions& options) const = 0;
};

}  // namespace stretto
