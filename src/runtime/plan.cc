#include "runtime/plan.h"

#include <cstring>

#include "base/error.h"
#include "base/small_array.h"
#include "runtime/event.h"
#include "runtime/memory.h"
#include "runtime/processor.h"
#include "runtime/trace.h"

namespace stretto {
namespace {

using Addresses = SmallArray<std::byte*, 48>;

// The calling thread, which finishes each piece of work before it returns.
class HostProcessor final : public Processor {
 public:
  HostProcessor(const RunOptions& options, FloatMode host_mode) : Processor(options), host_mode_(host_mode) {}

  std::byte* address_of_constant(const Literal& constant) const override { return constant.data(); }
  void copy(std::byte* to, const std::byte* from, int64_t bytes) override { std::memcpy(to, from, bytes); }
  void write(std::byte* to, uint32_t word) override { std::memcpy(to, &word, sizeof word); }
  void read(void* to, const std::byte* from, int64_t bytes) override { std::memcpy(to, from, bytes); }
  void pace() override {}

  void swap(std::byte* a, std::byte* b, int64_t bytes) override {
    std::array<std::byte, 4096> held;
    for (int64_t done = 0; done < bytes; done += held.size()) {
      const size_t count = std::min<size_t>(held.size(), bytes - done);
      std::memcpy(held.data(), a + done, count);
      std::memcpy(a + done, b + done, count);
      std::memcpy(b + done, held.data(), count);
    }
  }

  void run_on_host(const Instruction& instruction, std::span<void* const> operands,
                   std::span<void* const> results) override {
    const FloatModeScope mode(host_mode_);
    host_calls_for(instruction).call(instruction, operands, results);
  }

  std::unique_ptr<Transfer> start(const Instruction& collective, std::span<void* const> operands,
                                  std::span<void* const> results) override {
    std::unique_ptr<Transfer> transfer;
    observe(collective, [&] { transfer = communicator->start(collective, operands, results); });
    return transfer;
  }

  void wait_for(const Instruction& collective, Transfer& transfer) override {
    observe(collective, [&] { transfer.wait(); });
  }

  void replay(const CommandBuffer& buffer, const Sequence& sequence, Slots slots, const StepRunner& runner) override {
    buffer.launch(sequence, slots, *this, runner);
  }

 private:
  template <typename Work>
  void observe(const Instruction& instruction, const Work& work) const {
    const int64_t start_ns = observer != nullptr ? trace_clock_ns() : 0;
    work();
    if (observer != nullptr) observer->step_ran(instruction, start_ns, trace_clock_ns());
  }

  const FloatMode host_mode_;
};

// The table of one sequence's addresses.
class Frame {
 public:
  template <typename AnyProcessor>
  Frame(const Sequence& sequence, std::byte* arena, const AnyProcessor& processor) : slots_(sequence.slot_count()) {
    slots_[kArenaSlot] = arena;
    for (size_t i = 0; i < sequence.constants.size(); ++i) {
      slots_[sequence.first_constant_slot() + i] = processor.address_of_constant(sequence.constants[i]);
    }
  }

  void bind(int first_slot, const std::vector<Location>& locations, Slots outer) {
    for (size_t i = 0; i < locations.size(); ++i) slots_[first_slot + i] = address_of(locations[i], outer);
  }
  std::byte*& operator[](int slot) { return slots_[slot]; }
  Slots slots() const { return slots_.data(); }

 private:
  Addresses slots_;
};

// A template, so that the host's steps of a few nanoseconds pay for no virtual call.
template <typename AnyProcessor>
class Executor final : StepRunner {
 public:
  explicit Executor(AnyProcessor& processor) : processor_(processor) {}

  void run_entry(const Sequence& sequence, std::span<void* const> arguments, std::span<void* const> results,
                 std::byte* arena) const {
    Frame frame(sequence, arena, processor_);
    for (int i = 0; i < arguments.size(); ++i) frame[parameter_slot(i)] = static_cast<std::byte*>(arguments[i]);
    for (size_t i = 0; i < results.size(); ++i) frame[sequence.result_slots[i]] = static_cast<std::byte*>(results[i]);
    run(sequence, frame.slots());
  }

 private:
  void run(const Sequence& sequence, Slots slots) const {
    if (sequence.transfer_count > 0) return run_with_transfers(sequence, slots);
    run_steps(sequence, slots);
  }

  void run_steps(const Sequence& sequence, Slots slots) const {
    size_t next = 0;
    for (const auto& buffer : sequence.command_buffers) {
      for (; next < buffer->first; ++next) run_step(sequence.steps[next], slots);
      processor_.replay(*buffer, sequence, slots, *this);
      next = buffer->end;
    }
    for (const Step& step : std::span(sequence.steps).subspan(next)) run_step(step, slots);
  }

  void run_step(const Step& step, Slots slots) const override {
    std::visit([&](const auto& kind) { run(kind, slots); }, step);
  }

  void run_with_transfers(const Sequence& sequence, Slots slots) const {
    if (processor_.communicator == nullptr) {
      fail(ErrorCode::kFailedPrecondition, "the program has collectives, but was started on one device alone");
    }
    std::vector<std::unique_ptr<Transfer>> in_flight(sequence.transfer_count);
    Executor inner = *this;
    inner.in_flight_ = in_flight;
    try {
      inner.run_steps(sequence, slots);
    } catch (const std::exception&) {
      // Before the transfers are dropped, so that the other devices hear the cause.
      processor_.communicator->abort(current_error());
      throw;
    }
  }

  static std::vector<void*> addresses(const std::vector<Location>& locations, Slots slots) {
    std::vector<void*> list;
    list.reserve(locations.size());
    for (const Location& location : locations) list.push_back(address_of(location, slots));
    return list;
  }

  void run(const StartStep& step, Slots slots) const {
    in_flight_[step.transfer] =
        processor_.start(*step.instruction, addresses(step.operands, slots), addresses(step.results, slots));
  }

  void run(const DoneStep& step, Slots /*slots*/) const {
    processor_.wait_for(*step.instruction, *in_flight_[step.transfer]);
    in_flight_[step.transfer].reset();
  }

  void run(const PartitionIdStep& step, Slots slots) const {
    const int64_t device = processor_.communicator != nullptr ? processor_.communicator->device() : 0;
    processor_.write(address_of(step.result, slots), static_cast<uint32_t>(device));
  }

  void run(const std::unique_ptr<Launch>& launch, Slots slots) const { launch->run(slots, processor_); }

  void run(const Copy& copy, Slots slots) const {
    processor_.copy(address_of(copy.to, slots), address_of(copy.from, slots), copy.from.bytes);
  }

  void run(const LoopStep& loop, Slots slots) const {
    const Sequence& body = *loop.body;
    Frame frame(body, address_of(loop.arena, slots), processor_);
    frame.bind(parameter_slot(0), loop.state, slots);
    frame.bind(body.first_spare_slot, loop.spares, slots);
    Addresses rotated(body.rotation.size());
    for (int64_t trip = 0; loop.trip_count ? trip < *loop.trip_count : goes_on(loop, frame, slots); ++trip) {
      if (processor_.cancelled != nullptr && processor_.cancelled->load(std::memory_order_relaxed)) throw_cancelled();
      processor_.pace();
      run(body, frame.slots());
      for (size_t i = 0; i < body.rotation.size(); ++i) rotated[i] = frame[body.rotation[i].second];
      for (size_t i = 0; i < body.rotation.size(); ++i) frame[body.rotation[i].first] = rotated[i];
    }
    undo_rotation(loop, frame, slots);
  }

  bool goes_on(const LoopStep& loop, Frame& state, Slots slots) const {
    Frame frame(*loop.condition, state[kArenaSlot], processor_);
    for (int i = 0; i < loop.state.size(); ++i) frame[parameter_slot(i)] = state[parameter_slot(i)];
    const std::byte* place = frame[loop.condition->result_slots[0]] = address_of(loop.verdict, slots);
    run(*loop.condition, frame.slots());
    uint8_t verdict = 0;
    processor_.read(&verdict, place, 1);
    return verdict != 0;
  }

  // Moves each part of the state back into the memory that it started in.
  void undo_rotation(const LoopStep& loop, Frame& frame, Slots slots) const {
    const Sequence& body = *loop.body;
    for (const auto& [slot, source] : body.rotation) {
      if (slot >= body.first_spare_slot) continue;
      const Location& location = loop.state[slot - parameter_slot(0)];
      std::byte* home = address_of(location, slots);
      if (frame[slot] == home) continue;
      const int occupant =
          std::ranges::find_if(body.rotation, [&](const auto& move) { return frame[move.first] == home; })->first;
      if (occupant >= body.first_spare_slot) {
        processor_.copy(home, frame[slot], location.bytes);
      } else {
        processor_.swap(home, frame[slot], location.bytes);
      }
      std::swap(frame[slot], frame[occupant]);
    }
  }

  void run(const BranchStep& step, Slots slots) const {
    uint32_t index = 0;
    processor_.read(&index, address_of(step.index, slots), sizeof index);
    const Sequence& branch = *step.branches[std::min<size_t>(index, step.branches.size() - 1)];
    Frame frame(branch, address_of(step.arena, slots), processor_);
    frame.bind(parameter_slot(0), step.arguments, slots);
    for (size_t i = 0; i < step.results.size(); ++i) frame[branch.result_slots[i]] = address_of(step.results[i], slots);
    run(branch, frame.slots());
  }

  void run(const HostStep& step, Slots slots) const {
    processor_.run_on_host(*step.instruction, addresses(step.operands, slots), addresses(step.results, slots));
  }

  AnyProcessor& processor_;
  std::span<std::unique_ptr<Transfer>> in_flight_;  // of the innermost sequence that has any
};

}  // namespace

void throw_cancelled() { fail(ErrorCode::kCancelled, "the program was cancelled"); }

void execute(const Sequence& sequence, std::span<void* const> arguments, std::span<void* const> results,
             Subnormals subnormals, const RunOptions& options) {
  const Block arena = sequence.arena_bytes > 0 ? Block(sequence.arena_bytes) : Block();
  const FloatModeScope mode(subnormals);
  HostProcessor processor(options, mode.outer());
  Executor(processor).run_entry(sequence, arguments, results, arena.data());
}

void execute(const Sequence& sequence, std::span<void* const> arguments, std::span<void* const> results,
             std::byte* arena, Processor& processor) {
  Executor(processor).run_entry(sequence, arguments, results, arena);
}

HostCalls& Processor::host_calls_for(const Instruction& instruction) const {
  if (host == nullptr) fail(ErrorCode::kUnimplemented, "nothing here can run {}", describe(instruction));
  return *host;
}

}  // namespace stretto
