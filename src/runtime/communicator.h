// How one device's run of a program reaches the runs on the other devices.
#pragma once

#include <memory>
#include <span>

#include "ir/graph.h"

namespace stretto {

// A collective in flight. Once it is destroyed, waited for or not, nothing touches its buffers any more.
class Transfer {
 public:
  virtual ~Transfer() = default;
  // Returns when the results are written and the operands are free. Throws if a member failed or was lost.
  virtual void wait() = 0;
};

class Communicator {
 public:
  virtual ~Communicator() = default;
  // This device's number in the program.
  virtual int64_t device() const = 0;
  // Waits for no other device. The transfer advances while the caller does other work. All members start their
  // collectives in one order, and may wait for them in any. Results overlap no operand.
  virtual std::unique_ptr<Transfer> start(const Instruction& collective, std::span<void* const> operands,
                                          std::span<void* const> results) = 0;
};

}  // namespace stretto
