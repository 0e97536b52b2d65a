#include "runtime/device.h"

#include <chrono>
#include <thread>

#include "runtime/core_share.h"
#include "runtime/interrupts.h"
#include "runtime/process_generation.h"
#include "runtime/trace.h"

namespace stretto {
namespace {

// Waking the device's thread and then the caller costs tens of microseconds, which only longer programs repay.
constexpr double kBriefSeconds = 2e-3;
// The host is idle while an accelerator runs, and could be queueing the next programs.
constexpr double kBriefSecondsOnAccelerator = 50e-6;
// Devices that run at once take turns, where on their own threads they would run side by side.
constexpr double kBriefSecondsTogether = 200e-6;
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

// Every device gets the runs that it shares with others in one order, so none waits for a run behind another.
struct LaunchOrder {
  std::mutex mutex;
};

}  // namespace

struct Device::Job {
  LaunchRequest launch;
  Launched launched;
  std::shared_ptr<Communicator> communicator;
  int cores = 0;  // that it holds while it computes; on the caller's thread, none
  ThreadPool* team = nullptr;
  bool outlasts_shutdown = false;
  std::shared_ptr<InterruptibleRun> interruptible;
};

class LoadedProgram::Calls : public HostCalls {
 public:
  explicit Calls(const LaunchRequest& launch) : launch_(launch) {}

  void call(const Instruction& instruction, std::span<void* const> operands, std::span<void* const> results) override {
    // The host may wait for other programs.
    const CoreShare::Pause pause;
    if (instruction.is(Opcode::kCustomCall))
      return launch_.program->foreign_calls_.at(&instruction)->run(operands, results, launch_.caller);
    STRETTO_CHECK(launch_.transfers != nullptr);
    launch_.transfers->call(instruction, operands, results);
  }

 private:
  const LaunchRequest& launch_;
};

LoadedProgram::LoadedProgram(std::unique_ptr<Executable> executable, int threads, bool uses_accelerator)
    : executable_(std::move(executable)),
      threads_(std::max(threads, 1)),
      uses_accelerator_(uses_accelerator),
      seconds_(executable_->stats().seconds) {
  const Module& module = executable_->module();
  for_each_instruction(*module.entry, [&](const Instruction& instruction) {
    if (instruction.is(Opcode::kSend) || instruction.is(Opcode::kRecv)) has_transfers_ = true;
    if (instruction.is(Opcode::kCustomCall)) {
      foreign_calls_.emplace(&instruction, std::make_unique<ForeignCall>(instruction, threads));
    }
  });
  worth_timing_ = seconds_ > kTrivialSeconds;
  may_be_long_ = seconds_ > kBriefSeconds;
  donors_ = module.donated_parameters;
  donors_.resize(module.entry->results.size(), -1);
  own_bytes_ = executable_->stats().temporary_bytes;
  for (size_t i = 0; i < donors_.size(); ++i) {
    result_bytes_.push_back(module.entry->results[i]->shape.bytes());
    if (donors_[i] < 0 && __builtin_add_overflow(own_bytes_, result_bytes_[i], &own_bytes_)) own_bytes_ = INT64_MAX;
  }
}

Device::Device(Accelerator* accelerator) : accelerator_(accelerator), queue_("stretto-device", 1, kQueueCapacity) {}

Device::~Device() {
  cancelled_ = true;
  InterruptibleRun::cancel_all(this);
}

void Device::let_ctrl_c_end(Job& job) const {
  if (!job.launch.program->may_be_long_) return;
  job.interruptible = InterruptibleRun::launch(job.outlasts_shutdown ? nullptr : this);
}

bool Device::runs_at_once(const LaunchRequest& launch) const {
  const LoadedProgram& program = *launch.program;
  // A callback may itself launch programs and wait for them, which it could not on the device's thread.
  if (program.has_transfers_) return true;
  const double seconds = program.seconds_.load(std::memory_order_relaxed);
  if (seconds > kBriefSeconds) return false;
  // An accelerator takes programs in turn, so the caller would wait for the others too.
  if (program.uses_accelerator_ && (seconds > kBriefSecondsOnAccelerator || unfinished_jobs_ > 0)) return false;
  for (const Storage::Ref& argument : launch.arguments) {
    if (!argument->is_ready()) return false;
  }
  // A donor's other holders are most likely queued readers; behind them it need not be copied.
  for (int64_t donor : program.donors_) {
    if (donor >= 0 && launch.arguments[donor].use_count() > 1) return false;
  }
  return true;
}

void Device::run(Job& job) const {
  LaunchRequest& launch = job.launch;
  const std::vector<Storage::Ref>& results = job.launched.results;
  const LoadedProgram& program = *launch.program;
  const size_t arity = launch.arguments.size();
  Accelerator* accelerator = accelerator_for(program);
  std::vector<void*> pointers(arity + results.size());
  for (size_t i = 0; i < arity; ++i) {
    Storage::Ref& argument = launch.arguments[i];
    argument->wait();
    if (argument->residence().holder() != accelerator) argument = held_by(accelerator, std::move(argument));
    pointers[i] = argument->data();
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

  std::optional<CoreShare> share;
  if (job.cores > 0 && accelerator == nullptr) share.emplace(job.cores, program.threads_, job.team);
  using Clock = std::chrono::steady_clock;
  LoadedProgram::Calls calls(launch);
  const std::unique_ptr<StepObserver> observer = trace_run(program.executable().module());
  const Clock::time_point start = program.worth_timing_ ? Clock::now() : Clock::time_point();
  const std::atomic<bool>* cancelled = job.outlasts_shutdown ? nullptr : &cancelled_;
  if (job.interruptible) cancelled = job.interruptible->start(program.longest_seconds_);
  program.executable().run(std::span(pointers).first(arity), std::span(pointers).subspan(arity),
                           {&calls, observer.get(), cancelled, job.communicator.get(), accelerator});
  if (program.worth_timing_) {
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    program.seconds_.store(seconds, std::memory_order_relaxed);
    if (seconds > program.longest_seconds_) program.longest_seconds_ = seconds;
  }
}

void Device::run_and_finish(Job job) const {
  Outcome outcome;
  try {
    if (cancelled_ && !job.outlasts_shutdown) fail(ErrorCode::kCancelled, "the device was shut down");
    run(job);
  } catch (const std::exception&) {
    outcome = current_error();
  }
  if (outcome && job.communicator != nullptr) job.communicator->abort(*outcome);
  // Lets go first, so that whoever wakes finds the arguments freed and the results fit to donate.
  const std::shared_ptr<Event> done = job.launched.done;
  job = {};
  --unfinished_jobs_;
  done->finish(std::move(outcome));
}

Launched Device::prepare(const LoadedProgram& program, bool runs_later) const {
  Launched launched;
  if (runs_later) launched.done = std::make_shared<Event>();
  launched.results.reserve(program.result_bytes_.size());
  for (size_t i = 0; i < program.result_bytes_.size(); ++i) {
    launched.results.push_back(
        std::make_shared<Storage>(program.result_bytes_[i], launched.done, Residence{accelerator_for(program)}));
    if (program.donors_[i] < 0 && program.result_bytes_[i] <= kEarlyResultBytes) launched.results[i]->place();
  }
  return launched;
}

Launched Device::launch(LaunchRequest launch) {
  if (!launch.program->uses_accelerator_) check_capacity(launch.program->own_bytes_);
  Launched launched = prepare(*launch.program, !runs_at_once(launch));
  if (launched.done == nullptr) {
    Job job{std::move(launch), std::move(launched)};
    let_ctrl_c_end(job);
    run(job);
    return std::move(job.launched);
  }
  launch.transfers = nullptr;
  ++unfinished_jobs_;
  Job job{std::move(launch), launched, nullptr, 1};
  let_ctrl_c_end(job);
  queue_.push([this, job = std::move(job)]() mutable { run_and_finish(std::move(job)); });
  return launched;
}

ThreadPool& Device::team_of(int threads) { return teams_.try_emplace(threads, threads).first->second; }

std::vector<Launched> Device::launch_together(const Ensemble& ensemble, std::span<Device* const> devices,
                                              std::vector<LaunchRequest> launches) {
  // The jobs let go of theirs as they end.
  const std::shared_ptr<const LoadedProgram> program = launches[0].program;
  const int count = static_cast<int>(devices.size());
  if (!program->uses_accelerator_) check_capacity(std::min(program->own_bytes_, INT64_MAX / count) * count);
  const bool is_brief = program->has_transfers_ || program->seconds_ * count <= kBriefSecondsTogether;
  bool at_once = !ensemble.communicates() && is_brief;
  for (int i = 0; at_once && i < count; ++i) at_once = devices[i]->runs_at_once(launches[i]);
  const bool is_queued = !at_once && !program->has_transfers_;
  std::vector<Launched> launched;
  launched.reserve(count);
  for (Device* device : devices) {
    launched.push_back(device->prepare(*program, !at_once));
    if (is_queued) device->queue_.wait_for_room();
  }

  // Declared first, so that it joins them after the jobs that never started have left the run.
  std::vector<std::jthread> threads;
  std::vector<Job> jobs;
  jobs.reserve(count);
  std::unique_lock lock(of_this_process<LaunchOrder>().mutex);
  const int cores = at_once ? 0 : std::max(program->threads_ / count, 1);
  for (int i = 0; auto& communicator : ensemble.begin_run()) {
    if (is_queued) launches[i].transfers = nullptr;
    ThreadPool* team = at_once || count == 1 || program->uses_accelerator_ ? nullptr : &devices[i]->team_of(cores);
    // Other processes may need this one's part of a run whose results nobody here wants.
    jobs.push_back(
        {std::move(launches[i]), launched[i], std::move(communicator), cores, team, ensemble.crosses_processes()});
    devices[i]->let_ctrl_c_end(jobs.back());
    ++i;
  }
  if (!is_queued) lock.unlock();
  for (int i = 0; i < count; ++i) {
    if (at_once) {
      devices[i]->run(jobs[i]);
      continue;
    }
    ++devices[i]->unfinished_jobs_;
    auto work = [device = devices[i], job = std::move(jobs[i])]() mutable { device->run_and_finish(std::move(job)); };
    if (is_queued) {
      devices[i]->queue_.push_at_once(std::move(work));
    } else if (i + 1 < count) {
      // A callback may launch programs and wait for them, so the devices' own threads stay free.
      threads.emplace_back(std::move(work));
    } else {
      work();
    }
  }
  // An error left in an event would be raised again as JAX exits, and keep it from leaving its job in good order.
  for (int i = 0; !at_once && !is_queued && i < count; ++i) {
    if (const Outcome& failure = launched[i].done->wait()) throw Error(*failure);
  }
  return launched;
}

}  // namespace stretto
