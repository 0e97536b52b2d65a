#include "runtime/trace.h"

#include <chrono>
#include <map>
#include <mutex>
#include <utility>

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "overlap/fused_step.h"
#include "runtime/gpu_lines.h"

namespace stretto {
namespace {

constexpr int64_t kMostSteps = 1'000'000;
constexpr std::string_view kFusedStepTrack = "Collective Fusion";

std::atomic<bool> tracing = false;

class Recorder {
 public:
  // Never destroyed, since programs may be running while the process exits.
  static Recorder& instance() {
    static auto* recorder = new Recorder;
    return *recorder;
  }

  void record(Trace::Subject subject, int64_t run, int64_t start_ns, int64_t end_ns) {
    std::lock_guard lock(mutex_);
    if (!tracing || (!subject.is_module && ++steps_ > kMostSteps)) return;
    auto [entry, is_new] = subject_numbers_.try_emplace(
        subject.module + '\0' + subject.name + '\0' + subject.origin.op_name, trace_.subjects.size());
    if (is_new) trace_.subjects.push_back(std::move(subject));
    const std::optional<GpuLine>& line = StepsOnGpuLine::current();
    (line ? thread_for(*line) : this_thread()).spans.push_back({entry->second, run, start_ns, end_ns});
  }

  void record(std::string_view track, Trace::Event event) {
    std::lock_guard lock(mutex_);
    if (!tracing || ++steps_ > kMostSteps) return;
    auto found = std::ranges::find(trace_.tracks, track, &Trace::Track::name);
    if (found == trace_.tracks.end()) found = trace_.tracks.insert(found, {std::string(track)});
    found->events.push_back(std::move(event));
  }

  Trace take() {
    std::lock_guard lock(mutex_);
    subject_numbers_.clear();
    steps_ = 0;
    return std::exchange(trace_, {});
  }

 private:
  Trace::Thread& thread_for(const GpuLine& line) {
    std::string name = line.full_name();
    const auto found = std::ranges::find(trace_.threads, name, &Trace::Thread::name);
    return found != trace_.threads.end() ? *found : trace_.threads.emplace_back(Trace::Thread{0, std::move(name)});
  }

  Trace::Thread& this_thread() {
    thread_local const int64_t id = syscall(SYS_gettid);
    for (Trace::Thread& thread : trace_.threads) {
      if (thread.id == id) return thread;
    }
    char name[16] = {};
    pthread_getname_np(pthread_self(), name, sizeof name);
    return trace_.threads.emplace_back(Trace::Thread{id, name});
  }

  std::mutex mutex_;
  Trace trace_;
  std::map<std::string, int> subject_numbers_;
  int64_t steps_ = 0;
};

// A fusion is known by what it computes last.
Origin origin_of(const Instruction& instruction) {
  if (instruction.origin != nullptr) return *instruction.origin;
  if (!instruction.is(Opcode::kFusion) || instruction.body().results.empty()) return {};
  return origin_of(*instruction.body().results[0]);
}

class RunObserver : public StepObserver {
 public:
  explicit RunObserver(const Module& module) : module_(module) {}
  ~RunObserver() override {
    for (const auto& [name, step] : fused_steps_) trace_event(kFusedStepTrack, step.event);
    Recorder::instance().record({module_.name, module_.name, {}, true}, run_, start_ns_, trace_clock_ns());
  }

  void step_ran(const Instruction& instruction, int64_t start_ns, int64_t end_ns) override {
    std::string name(instruction.name.empty() ? name_of(instruction.opcode) : instruction.name);
    Origin origin = origin_of(instruction);
    if (const std::string_view step = fused_step_in(origin.op_name); !step.empty())
      extend_fused_step(std::string(step), instruction, start_ns, end_ns);
    Recorder::instance().record({std::move(name), module_.name, std::move(origin)}, run_, start_ns, end_ns);
  }

 private:
  // One span over all the chunks of a collective fusion.
  struct FusedStep {
    Trace::Event event;
    const Instruction* first = nullptr;
    int reports_of_first = 0;  // a collective is reported at its start and at its done
  };

  void extend_fused_step(const std::string& name, const Instruction& chunk, int64_t start_ns, int64_t end_ns) {
    FusedStep& step = fused_steps_[name];
    const bool is_next_trip = step.first == &chunk && ++step.reports_of_first > (is_collective(chunk.opcode) ? 2 : 1);
    if (is_next_trip) trace_event(kFusedStepTrack, step.event);
    if (is_next_trip || step.first == nullptr) step = {{name, start_ns}, &chunk, 1};
    step.event.end_ns = end_ns;
  }

  static inline std::atomic<int64_t> runs_ = 0;

  const Module& module_;
  const int64_t run_ = ++runs_;
  const int64_t start_ns_ = trace_clock_ns();
  std::map<std::string, FusedStep> fused_steps_;
};

}  // namespace

void start_tracing() { tracing = true; }

Trace stop_tracing() {
  tracing = false;
  return Recorder::instance().take();
}

bool is_tracing() { return tracing.load(std::memory_order_relaxed); }

int64_t trace_clock_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

void trace_event(std::string_view track, Trace::Event event) { Recorder::instance().record(track, std::move(event)); }

std::unique_ptr<StepObserver> trace_run(const Module& module) {
  if (!is_tracing()) return nullptr;
  return std::make_unique<RunObserver>(module);
}

}  // namespace stretto
