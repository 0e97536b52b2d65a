// The times of a run's steps, taken by the GPU and reported on the host's clock.
#pragma once

#include <deque>

#include "cuda/driver/gpu.h"
#include "runtime/executable.h"

namespace stretto::cuda {

struct TimedStep {
  TimedStep(Gpu& gpu, const Instruction& instruction) : instruction(&instruction), start(gpu, true), end(gpu, true) {}

  const Instruction* instruction;
  Marker start, end;
};

class StepTimer {
 public:
  StepTimer(Gpu& gpu, StepObserver& observer, const std::string& module_name);

  // Of what `work` queues on the compute stream.
  void time_step(const Instruction& instruction, const std::function<void()>& work);
  // Of what it queues on the communication stream, to run after the compute stream's work. It goes to the trace.
  void time_transfer(const Instruction& collective, const std::function<void()>& work);

  // Of those that have ended.
  void report_ended();
  // Waits for them.
  void report_all();
  // Of one that was timed elsewhere, and has ended.
  void report(const TimedStep& step);

 private:
  std::pair<int64_t, int64_t> span_of(const TimedStep& step) const;

  Gpu& gpu_;
  StepObserver& observer_;
  const std::string& module_name_;
  Marker origin_;
  int64_t origin_ns_ = 0;
  std::deque<TimedStep> steps_, transfers_;  // that are yet to be reported
};

}  // namespace stretto::cuda
