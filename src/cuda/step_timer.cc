#include "cuda/step_timer.h"

#include <cmath>

#include "cost/transfer_prices.h"
#include "runtime/communicator.h"
#include "runtime/gpu_lines.h"
#include "runtime/trace.h"

namespace stretto::cuda {

// An idle stream reaches its marker at once, which ties the two clocks together.
StepTimer::StepTimer(Gpu& gpu, StepObserver& observer, const std::string& module_name)
    : gpu_(gpu), observer_(observer), module_name_(module_name), origin_(gpu, true) {
  const Gpu::SpareStream stream(gpu);
  stream->mark(origin_);
  origin_ns_ = trace_clock_ns();
  stream->finish();
}

void StepTimer::time_step(const Instruction& instruction, const std::function<void()>& work) {
  TimedStep step(gpu_, instruction);
  gpu_.compute().mark(step.start);
  work();
  gpu_.compute().mark(step.end);
  steps_.push_back(std::move(step));
}

void StepTimer::time_transfer(const Instruction& collective, const std::function<void()>& work) {
  Marker ready(gpu_);
  gpu_.compute().mark(ready);
  Stream& stream = gpu_.communication();
  stream.wait_for(ready);
  TimedStep step(gpu_, collective);
  stream.mark(step.start);
  work();
  stream.mark(step.end);
  transfers_.push_back(std::move(step));
}

void StepTimer::report_ended() {
  for (; !steps_.empty() && steps_.front().end.is_reached(); steps_.pop_front()) report(steps_.front());
  for (; !transfers_.empty() && transfers_.front().end.is_reached(); transfers_.pop_front()) {
    const Instruction& collective = *transfers_.front().instruction;
    const auto [start_ns, end_ns] = span_of(transfers_.front());
    trace_event(GpuLine{gpu_.ordinal(), GpuLine::kCommunication}.full_name(),
                {std::string(name_of(collective.opcode)),
                 start_ns,
                 end_ns,
                 {{"hlo_module", module_name_},
                  {"hlo_op", collective.name},
                  {"algorithm", algorithm_name(collective)},
                  {"bytes", transfer_bytes(collective)},
                  {"members", collective.get<Collective>().group_size()}}});
  }
}

void StepTimer::report_all() {
  for (const std::deque<TimedStep>* pending : {&steps_, &transfers_}) {
    if (!pending->empty()) pending->back().end.wait();
  }
  report_ended();
}

void StepTimer::report(const TimedStep& step) {
  const auto [start_ns, end_ns] = span_of(step);
  const StepsOnGpuLine line(
      {gpu_.ordinal(), is_collective(step.instruction->opcode) ? GpuLine::kWaits : GpuLine::kCompute});
  observer_.step_ran(*step.instruction, start_ns, end_ns);
}

// The driver gives differences as floats, so a length is not taken from two distant times.
std::pair<int64_t, int64_t> StepTimer::span_of(const TimedStep& step) const {
  const int64_t start_ns = origin_ns_ + std::llround(1e9 * step.start.seconds_since(origin_));
  return {start_ns, start_ns + std::llround(1e9 * step.end.seconds_since(step.start))};
}

}  // namespace stretto::cuda
