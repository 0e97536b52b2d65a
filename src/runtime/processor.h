// The executor follows a plan's loops and branches, and leaves all that touches memory to a processor.
#pragma once

#include "runtime/command_buffer.h"
#include "runtime/communicator.h"

namespace stretto {

// It serves one run, and is what that run's launches are given as their options. Addresses are of its own memory. Its
// work takes effect in the order of the calls, but may be unfinished when they return.
class Processor : public RunOptions {
 public:
  explicit Processor(const RunOptions& options) : RunOptions(options) {}

  virtual std::byte* address_of_constant(const Literal& constant) const = 0;
  virtual void copy(std::byte* to, const std::byte* from, int64_t bytes) = 0;
  virtual void swap(std::byte* a, std::byte* b, int64_t bytes) = 0;
  virtual void write(std::byte* to, uint32_t word) = 0;
  // Returns when the bytes have reached the host.
  virtual void read(void* to, const std::byte* from, int64_t bytes) = 0;

  // Before each trip of a loop.
  virtual void pace() = 0;
  virtual void run_on_host(const Instruction& instruction, std::span<void* const> operands,
                           std::span<void* const> results) = 0;
  virtual std::unique_ptr<Transfer> start(const Instruction& collective, std::span<void* const> operands,
                                          std::span<void* const> results) = 0;
  virtual void wait_for(const Instruction& collective, Transfer& transfer) = 0;
  virtual void replay(const CommandBuffer& buffer, const Sequence& sequence, Slots slots, const StepRunner& runner) = 0;

 protected:
  ~Processor() = default;

  // Throws if the run was given nothing to call.
  HostCalls& host_calls_for(const Instruction& instruction) const;
};

// `arena` has the sequence's arena_bytes.
void execute(const Sequence& sequence, std::span<void* const> arguments, std::span<void* const> results,
             std::byte* arena, Processor& processor);

}  // namespace stretto
