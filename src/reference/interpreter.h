// The interpreter: plain, and the definition of every result. It computes in the caller's floating-point mode.
#pragma once

#include <atomic>
#include <functional>
#include <span>
#include <vector>

#include "ir/graph.h"

namespace stretto {

struct InterpretOptions {
  // It is given one pointer for each operand and result, tokens included. An aliased result is its operand's memory.
  // Without one, its operations throw UNIMPLEMENTED.
  using Handler =
      std::function<void(const Instruction&, std::span<void* const> operands, std::span<void* const> results)>;

  // Runs custom calls, sends and receives.
  Handler host;
  // Polled between instructions; once it is set, the interpreter throws CANCELLED.
  const std::atomic<bool>* cancelled = nullptr;
  // For one device's run of a partitioned program. `reference/devices.h` runs them all, and needs neither.
  int64_t device = 0;
  Handler collective;
};

// The results of a verified computation. They may share memory with each other, the arguments and the constants,
// none of which is written to.
std::vector<Literal> interpret(const Computation& computation, std::vector<Literal> arguments,
                               const InterpretOptions& options = {});

// The results of one instruction, other than a parameter or a get-tuple-element.
std::vector<Literal> interpret_instruction(const Instruction& instruction, std::vector<Literal> operands,
                                           const InterpretOptions& options = {});

}  // namespace stretto
