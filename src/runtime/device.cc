#include "runtime/device.h"

#include <chrono>

#include "runtime/trace.h"

namespace stretto {
namespace {

// Waking the device's thread and then the caller costs tens of microseconds, which only longer programs repay.
constexpr double kBriefSeconds = 2e-3;
// An estimate below this is believed, which saves reading the clock.
constexpr double kTrivialSeconds = 2e-6;
// Bounds the inputs that a caller who runs ahead keeps alive.
constexpr size_t kQueueCapacity = 32;
// A smaller result has an address from the start. Larger ones wait for their turn, so that queued programs hold no
// memory.
constexpr int64_t kEarlyResultBytes = 16 << 10;

void for_each_instruction(const Computation& computation, const std::function<void(const Instruction&)>& visit) {
  for (const auto& instruction : computation.instructions()) {
    visit(*instruction);
    for (const auto& body : instruction->bodies) for_each_instruction(*body, visit);
  }
}

}  // namespace

class LoadedProgram::Calls : public HostCalls {
 public:
  Calls(const LoadedProgram& program, HostCalls* transfers) : program_(program), transfers_(transfers) {}

  void call(const Instruction& instruction, std::span<void* const> operands, std::span<void* const> results) override {
    if (instruction.is(Opcode::kCustomCall)) return program_.foreign_calls_.at(&instruction)->run(operands, results);
    STRETTO_CHECK(transfers_ != nullptr);
    transfers_->call(instruction, operands, results);
  }

 private:
  const LoadedProgram& program_;
  HostCalls* transfers_;
};

LoadedProgram::LoadedProgram(std::unique_ptr<Executable> executable, int threads)
    : executable_(std::move(executable)), seconds_(executable_->stats().seconds) {
  const Module& module = executable_->module();
  for_each_instruction(*module.entry, [&](const Instruction& instruction) {
    if (instruction.is(Opcode::kSend) || instruction.is(Opcode::kRecv)) has_transfers_ = true;
    if (instruction.is(Opcode::kCustomCall)) {
      foreign_calls_.emplace(&instruction, std::make_unique<ForeignCall>(instruction, threads));
    }
  });
  worth_timing_ = seconds_ > kTrivialSeconds;
  donors_ = module.donated_parameters;
  donors_.resize(module.entry->results.size(), -1);
  own_bytes_ = executable_->stats().temporary_bytes;
  for (size_t i = 0; i < donors_.size(); ++i) {
    result_bytes_.push_back(module.entry->results[i]->shape.bytes());
    if (donors_[i] < 0 && __builtin_add_overflow(own_bytes_, result_bytes_[i], &own_bytes_)) own_bytes_ = INT64_MAX;
  }
}

Device::Device() : queue_("stretto-device", 1, kQueueCapacity) {}

bool Device::runs_at_once(const LaunchRequest& launch) {
  const LoadedProgram& program = *launch.program;
  // A callback may itself launch programs and wait for them, which it could not on the device's thread.
  if (program.has_transfers_) return true;
  if (program.seconds_.load(std::memory_order_relaxed) > kBriefSeconds) return false;
  for (const Storage::Ref& argument : launch.arguments) {
    if (!argument->is_ready()) return false;
  }
  // A donor's other holders are most likely queued readers; behind them it need not be copied.
  for (int64_t donor : program.donors_) {
    if (donor >= 0 && launch.arguments[donor].use_count() > 1) return false;
  }
  return true;
}

void Device::run(const LaunchRequest& launch, const std::vector<Storage::Ref>& results) const {
  const LoadedProgram& program = *launch.program;
  const size_t arity = launch.arguments.size();
  std::vector<void*> pointers(arity + results.size());
  for (size_t i = 0; i < arity; ++i) {
    launch.arguments[i]->wait();
    pointers[i] = launch.arguments[i]->data();
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const int64_t donor = program.donors_[i];
    if (donor < 0) {
      results[i]->place();
    } else {
      results[i]->inherit(launch.arguments[donor]);
      pointers[donor] = results[i]->data();
    }
    pointers[arity + i] = results[i]->data();
  }

  using Clock = std::chrono::steady_clock;
  LoadedProgram::Calls calls(program, launch.transfers);
  const std::unique_ptr<StepObserver> observer = trace_run(program.executable().module());
  const Clock::time_point start = program.worth_timing_ ? Clock::now() : Clock::time_point();
  program.executable().run(std::span(pointers).first(arity), std::span(pointers).subspan(arity),
                           {&calls, observer.get(), &cancelled_});
  if (program.worth_timing_) {
    program.seconds_.store(std::chrono::duration<double>(Clock::now() - start).count(), std::memory_order_relaxed);
  }
}

Launched Device::launch(LaunchRequest launch) {
  const LoadedProgram& program = *launch.program;
  check_capacity(program.own_bytes_);
  Launched launched;
  if (!runs_at_once(launch)) launched.done = std::make_shared<Event>();
  launched.results.reserve(program.result_bytes_.size());
  for (size_t i = 0; i < program.result_bytes_.size(); ++i) {
    launched.results.push_back(std::make_shared<Storage>(program.result_bytes_[i], launched.done));
    if (program.donors_[i] < 0 && program.result_bytes_[i] <= kEarlyResultBytes) launched.results[i]->place();
  }
  if (launched.done == nullptr) {
    run(launch, launched.results);
    return launched;
  }
  launch.transfers = nullptr;
  queue_.push([this, launch = std::move(launch), launched]() mutable {
    Outcome outcome;
    try {
      if (cancelled_) fail(ErrorCode::kCancelled, "the device was shut down");
      run(launch, launched.results);
    } catch (const std::exception&) {
      outcome = current_error();
    }
    // Lets go first, so that whoever wakes finds the arguments freed and the results fit to donate.
    launch = {};
    launched.results.clear();
    launched.done->finish(std::move(outcome));
  });
  return launched;
}

}  // namespace stretto
