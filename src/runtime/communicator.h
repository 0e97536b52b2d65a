// How one device's run of a program reaches the runs on the other devices.
#pragma once

#include <memory>
#include <span>

#include "base/error.h"
#include "ir/graph.h"

namespace stretto {

// An undecided collective takes the bandwidth algorithm.
inline bool is_latency_bound(const Instruction& collective) {
  return collective.get<Collective>().algorithm == Collective::Algorithm::kLatencyBound;
}
inline const char* algorithm_name(const Instruction& collective) {
  return is_latency_bound(collective) ? "latency-bound" : "bandwidth";
}

// A collective in flight. Once it is destroyed, waited for or not, nothing touches its buffers any more.
class Transfer {
 public:
  virtual ~Transfer() = default;
  // Returns when the results are written and the operands are free. Throws if a member failed or was lost.
  virtual void wait() = 0;
};

// It serves one run, which is over for this device when it is destroyed.
class Communicator {
 public:
  virtual ~Communicator() = default;
  // This device's number in the program.
  virtual int64_t device() const = 0;
  // Waits for no other device. The transfer advances while the caller does other work. All members start their
  // collectives in one order, and may wait for them in any. Results overlap no operand.
  virtual std::unique_ptr<Transfer> start(const Instruction& collective, std::span<void* const> operands,
                                          std::span<void* const> results) = 0;
  // Says that this device's run ends in an error, which then reaches every device that waits for it.
  virtual void abort(const Error& error) = 0;

  // On an accelerator, `start` and `wait` only queue work, and after a failure that work leaves garbage. So a run calls
  // `settle` before each time that it waits for its device, and `finish` in its place before the last time. They return
  // when the transfers that were waited for have ended, and throw if the run has failed on any device.
  virtual void settle() {}
  virtual void finish() {}
};

}  // namespace stretto
