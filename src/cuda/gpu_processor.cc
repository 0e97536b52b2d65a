#include "cuda/gpu_processor.h"

#include "cuda/driver/recovery.h"
#include "cuda/host_step.h"
#include "runtime/event.h"
#include "runtime/step_planner.h"

namespace stretto::cuda {
namespace {

// The host stays between one and two times this many trips ahead, so that cancelling a loop soon stops the GPU.
constexpr int kTripsAhead = 32;
// Larger buffers are swapped in pieces.
constexpr int64_t kMostSwapBytes = 4 << 20;

void for_each_nested(const Sequence& sequence, const std::function<void(const Sequence&)>& visit) {
  visit(sequence);
  for (const Step& step : sequence.steps) {
    for (const Sequence* inner : sequences_in(step)) for_each_nested(*inner, visit);
  }
}

std::vector<Literal> constants_of(const Sequence& outermost) {
  std::vector<Literal> constants;
  for_each_nested(outermost, [&](const Sequence& sequence) {
    constants.insert(constants.end(), sequence.constants.begin(), sequence.constants.end());
  });
  return constants;
}

// A part of the state can end in the memory of another only if two of them move.
int64_t swap_bytes_of(const LoopStep& loop) {
  Dims moving;
  for (const auto& [slot, source] : loop.body->rotation) {
    if (slot < loop.body->first_spare_slot) moving.push_back(loop.state[slot - parameter_slot(0)].bytes);
  }
  return moving.size() < 2 ? 0 : std::min(std::ranges::max(moving), kMostSwapBytes);
}

int64_t aligned_arena_bytes(const ResidentSteps& steps) {
  return round_up(steps.sequence.arena_bytes, Block::kAlignment);
}

DeviceBlock temporaries_for(const ResidentSteps& steps) {
  const int64_t bytes = aligned_arena_bytes(steps) + steps.swap_bytes;
  return bytes > 0 ? DeviceBlock(steps.gpu, bytes) : DeviceBlock();
}

}  // namespace

ResidentSteps::ResidentSteps(Gpu& gpu, const Sequence& sequence, const LoadedKernels& kernels, Subnormals subnormals,
                             const std::string& module_name)
    : gpu(gpu),
      sequence(sequence),
      kernels(kernels),
      subnormals(subnormals),
      module_name(module_name),
      constants(gpu, constants_of(sequence)) {
  for_each_nested(sequence, [&](const Sequence& part) {
    for (const auto& buffer : part.command_buffers) graphs.try_emplace(buffer.get(), gpu, part, *buffer);
    for (const Step& step : part.steps) {
      if (const auto* loop = std::get_if<LoopStep>(&step)) swap_bytes = std::max(swap_bytes, swap_bytes_of(*loop));
    }
  });
}

GpuProcessor::GpuProcessor(const ResidentSteps& steps, const RunOptions& options)
    : Processor(options),
      steps_(steps),
      temporaries_(temporaries_for(steps)),
      swap_room_(steps.swap_bytes > 0 ? temporaries_.data() + aligned_arena_bytes(steps) : nullptr),
      stream_(&steps.gpu.compute()) {
  if (observer != nullptr) timer_.emplace(steps.gpu, *observer, steps.module_name);
}

GpuProcessor& GpuProcessor::behind(const RunOptions& options) {
  return static_cast<GpuProcessor&>(const_cast<RunOptions&>(options));
}

void GpuProcessor::run(std::span<void* const> arguments, std::span<void* const> results) {
  Stream& compute = steps_.gpu.compute();
  try {
    execute(steps_.sequence, arguments, results, temporaries_.data(), *this);
    if (communicator != nullptr) communicator->finish();
    compute.finish();
    if (timer_) timer_->report_all();
  } catch (const std::exception&) {
    // The stream may be waiting for a collective that the others will now never join.
    if (communicator != nullptr) communicator->abort(current_error());
    quietly(steps_.gpu, [&] { compute.finish(); });
    throw;
  }
}

template <typename Work>
void GpuProcessor::timed(const Instruction& instruction, const Work& work) {
  if (!timer_) return work();
  if (recording_ == nullptr) return timer_->time_step(instruction, work);
  TimedStep& step = recording_->timed_steps.emplace_back(steps_.gpu, instruction);
  stream_->mark_in_graph(step.start);
  work();
  stream_->mark_in_graph(step.end);
}

void GpuProcessor::settle() {
  if (communicator != nullptr) communicator->settle();
  if (timer_) timer_->report_ended();
  unpaced_trips_ = 0;
}

void GpuProcessor::wait_for_stream() {
  settle();
  stream_->finish();
}

void GpuProcessor::queue(const Instruction& instruction, int plan, std::span<std::byte* const> arrays, bool may_wait) {
  if (may_wait) wait_for_stream();
  timed(instruction, [&] { steps_.kernels.queue(*stream_, plan, arrays); });
}

std::byte* GpuProcessor::address_of_constant(const Literal& constant) const {
  return steps_.constants.address_of(constant);
}

void GpuProcessor::copy(std::byte* to, const std::byte* from, int64_t bytes) { stream_->copy(to, from, bytes); }

void GpuProcessor::swap(std::byte* a, std::byte* b, int64_t bytes) {
  STRETTO_CHECK(bytes == 0 || steps_.swap_bytes > 0);
  for (int64_t done = 0; done < bytes; done += steps_.swap_bytes) {
    const int64_t count = std::min(steps_.swap_bytes, bytes - done);
    copy(swap_room_, a + done, count);
    copy(a + done, b + done, count);
    copy(b + done, swap_room_, count);
  }
}

void GpuProcessor::write(std::byte* to, uint32_t word) { stream_->fill(to, word, 1); }

void GpuProcessor::read(void* to, const std::byte* from, int64_t bytes) {
  settle();
  stream_->download(static_cast<std::byte*>(to), from, bytes);
}

void GpuProcessor::pace() {
  if (recording_ != nullptr || ++unpaced_trips_ < kTripsAhead) return;
  settle();
  milestone_ ? milestone_->wait() : void(milestone_.emplace(steps_.gpu));
  stream_->mark(*milestone_);
}

// A callback's effects come after all earlier work, even if it has no operands.
void GpuProcessor::run_on_host(const Instruction& instruction, std::span<void* const> operands,
                               std::span<void* const> results) {
  wait_for_stream();
  const HostArrays arrays{*stream_, operands, results};
  timed(instruction, [&] {
    is_host_call(instruction) ? call_host(instruction, arrays, host_calls_for(instruction))
                              : interpret_on_host(instruction, arrays, steps_.subnormals, cancelled);
  });
}

std::unique_ptr<Transfer> GpuProcessor::start(const Instruction& collective, std::span<void* const> operands,
                                              std::span<void* const> results) {
  std::unique_ptr<Transfer> transfer;
  const auto start = [&] { transfer = communicator->start(collective, operands, results); };
  timed(collective, [&] { timer_ ? timer_->time_transfer(collective, start) : start(); });
  return transfer;
}

void GpuProcessor::wait_for(const Instruction& collective, Transfer& transfer) {
  timed(collective, [&] { transfer.wait(); });
}

void GpuProcessor::replay(const CommandBuffer& buffer, const Sequence& sequence, Slots slots,
                          const StepRunner& runner) {
  const auto run_steps = [&] {
    for (size_t i = buffer.first; i < buffer.end; ++i) runner.run_step(sequence.steps[i], slots);
  };
  if (recording_ != nullptr) return run_steps();
  GraphCache& cache = steps_.graphs.at(&buffer);
  GraphCache::Key key{cache.addresses_in(slots), communicator != nullptr ? communicator->device() : 0,
                      timer_.has_value()};
  key.addresses.push_back(swap_room_);
  const auto record = [&](Stream& stream, GraphCache::Entry& entry) {
    Stream* compute = std::exchange(stream_, &stream);
    recording_ = &entry;
    run_steps();
    recording_ = nullptr;
    stream_ = compute;
  };
  cache.use(std::move(key), record, [&](const GraphCache::Entry& entry) {
    stream_->launch(*entry.graph);
    if (!timer_) return;
    // The next launch overwrites the markers.
    wait_for_stream();
    timer_->report_ended();
    for (const TimedStep& step : entry.timed_steps) timer_->report(step);
  });
}

}  // namespace stretto::cuda
