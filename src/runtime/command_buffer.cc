#include "runtime/command_buffer.h"

#include "base/small_array.h"
#include "cost/fusion_model.h"
#include "runtime/thread_pool.h"
#include "runtime/trace.h"

namespace stretto {
namespace {

// Finding what a step depends on takes time in proportion to this.
constexpr size_t kMostStepsInPhase = 64;

bool overlap(const std::vector<Location>& some, const std::vector<Location>& others) {
  return std::ranges::any_of(some, [&](const Location& a) {
    return std::ranges::any_of(others, [&](const Location& b) {
      return a.slot == b.slot && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes;
    });
  });
}

bool conflict(const Command& a, const Command& b) {
  return overlap(a.writes, b.reads) || overlap(a.reads, b.writes) || overlap(a.writes, b.writes);
}

Command command_of(const Step& step) {
  if (const auto* launch = std::get_if<std::unique_ptr<Launch>>(&step)) return (*launch)->command();
  const auto* copy = std::get_if<Copy>(&step);
  if (copy == nullptr) return {};
  return {.can_run_beside_others = true,
          .reads = {copy->from},
          .writes = {copy->to},
          .seconds = kernel_seconds({.memory_bytes = static_cast<double>(copy->from.bytes)})};
}

std::vector<std::string_view> kinds_of(const Step& step) {
  if (const auto* launch = std::get_if<std::unique_ptr<Launch>>(&step)) return (*launch)->kinds();
  if (std::holds_alternative<LoopStep>(step)) return {"WHILE"};
  if (std::holds_alternative<BranchStep>(step)) return {"CONDITIONAL"};
  if (std::holds_alternative<StartStep>(step) || std::holds_alternative<DoneStep>(step)) return {"COLLECTIVES"};
  const auto* host = std::get_if<HostStep>(&step);
  if (host == nullptr) return {"FUSION"};
  if (host->instruction->is(Opcode::kCustomCall)) return {"CUSTOM_CALL"};
  return {};
}

class RunFinder {
 public:
  RunFinder(const WordList& kinds, int least_steps, const std::function<bool(const Step&)>& can_record)
      : kinds_(kinds), least_steps_(std::max(least_steps, 1)), can_record_(can_record) {}

  // Returns whether all of its steps can be recorded, which a loop or branch needs of those inside it.
  bool visit(Sequence& sequence) {
    size_t first = 0;
    const auto end_run = [&](size_t end) {
      if (end - first >= least_steps_)
        sequence.command_buffers.push_back(std::make_shared<const CommandBuffer>(count_++, first, end));
    };
    for (size_t i = 0; i < sequence.steps.size(); ++i) {
      const Step& step = sequence.steps[i];
      bool is_listed = std::ranges::any_of(kinds_of(step), [&](auto kind) { return contains(kinds_, kind); });
      if (can_record_) is_listed &= can_record_(step);
      for (Sequence* inner : sequences_in(step)) is_listed &= visit(*inner);
      if (is_listed) continue;
      end_run(i);
      first = i + 1;
    }
    end_run(sequence.steps.size());
    return first == 0;
  }

 private:
  const WordList& kinds_;
  const size_t least_steps_;
  const std::function<bool(const Step&)>& can_record_;
  int count_ = 0;
};

}  // namespace

// Steps join the open phase one by one. A step goes on the end of the chain that it depends on; if that is several,
// they become one, unless they already repay threads, and then the phase ends. A chain keeps its steps in their order,
// so what one leaves in the cache the next still finds there.
class CommandBuffer::Recorder {
 public:
  void add(const Step& step) {
    Command command = command_of(step);
    if (!command.can_run_beside_others) {
      close_phase();
      open_.push_back({&step, std::move(command), 0});
      return close_phase();
    }
    if (command.pool != nullptr && command.pool->size() > 1) pool_ = command.pool;
    std::vector<size_t> met;
    for (const Entry& entry : open_) {
      if (!contains(met, entry.chain) && conflict(entry.command, command)) met.push_back(entry.chain);
    }
    if (open_.size() == kMostStepsInPhase || (met.size() > 1 && repays_threads())) {
      close_phase();
      met.clear();
    }
    const size_t chain = met.empty() ? open_.size() : met[0];
    for (Entry& entry : open_) entry.chain = contains(met, entry.chain) ? chain : entry.chain;
    open_.push_back({&step, std::move(command), chain});
  }

  Graph finish() {
    close_phase();
    return std::move(graph_);
  }

 private:
  struct Entry {
    const Step* step;
    Command command;
    size_t chain;
  };

  bool repays_threads() const {
    if (pool_ == nullptr || open_.empty()) return false;
    std::vector<double> seconds(open_.size());
    double total = 0;
    for (const Entry& entry : open_) {
      seconds[entry.chain] += entry.command.seconds;
      total += entry.command.seconds;
    }
    return total - std::max(std::ranges::max(seconds), total / pool_->size()) >= kLeastThreadedSeconds;
  }

  void close_phase() {
    if (open_.empty()) return;
    const bool is_threaded = repays_threads();
    if (is_threaded) std::ranges::sort(open_, {}, [](const Entry& it) { return std::pair(it.chain, it.step); });
    if (is_threaded || graph_.phases.empty() || graph_.phases.back().pool != nullptr) {
      graph_.phases.push_back({{graph_.nodes.size()}, is_threaded ? pool_ : nullptr});
    } else {
      graph_.phases.back().bounds.pop_back();
    }
    std::vector<size_t>& bounds = graph_.phases.back().bounds;
    for (size_t i = 0; i < open_.size(); ++i) {
      if (is_threaded && i > 0 && open_[i].chain != open_[i - 1].chain) bounds.push_back(graph_.nodes.size());
      const Command& command = open_[i].command;
      graph_.nodes.push_back({open_[i].step, command.function, static_cast<uint32_t>(graph_.arguments.size()),
                              static_cast<uint32_t>(command.arguments.size())});
      graph_.arguments.insert(graph_.arguments.end(), command.arguments.begin(), command.arguments.end());
    }
    bounds.push_back(graph_.nodes.size());
    open_.clear();
  }

  Graph graph_;
  std::vector<Entry> open_;
  ThreadPool* pool_ = nullptr;
};

void CommandBuffer::record(const Sequence& sequence) const {
  const std::lock_guard lock(recording_);
  if (is_recorded_) return;
  const int64_t start_ns = is_tracing() ? trace_clock_ns() : 0;
  Recorder recorder;
  for (size_t i = first; i < end; ++i) recorder.add(sequence.steps[i]);
  graph_ = recorder.finish();
  is_recorded_ = true;
  if (start_ns == 0) return;
  int64_t chains = 0;
  for (const Phase& phase : graph_.phases) chains += phase.pool != nullptr ? std::ssize(phase.bounds) - 1 : 0;
  trace_event(kCommandBufferTrack,
              {"Record command buffer",
               start_ns,
               trace_clock_ns(),
               {{"number", int64_t{number}}, {"steps", std::ssize(graph_.nodes)}, {"parallel_chains", chains}}});
}

void CommandBuffer::launch(const Sequence& sequence, Slots slots, const RunOptions& options,
                           const StepRunner& runner) const {
  if (!is_recorded_.load(std::memory_order_acquire)) record(sequence);
  const bool is_observed = options.observer != nullptr;
  const int64_t start_ns = is_observed && is_tracing() ? trace_clock_ns() : 0;
  for (const Phase& phase : graph_.phases) {
    const auto run_chain = [&](int64_t chain, int /*worker*/) {
      replay(phase.bounds[chain], phase.bounds[chain + 1], slots, is_observed, runner);
    };
    phase.pool == nullptr ? run_chain(0, 0) : phase.pool->parallel_for(std::ssize(phase.bounds) - 1, run_chain);
  }
  if (start_ns != 0)
    trace_event(kCommandBufferTrack,
                {"Launch command buffer", start_ns, trace_clock_ns(), {{"number", int64_t{number}}}});
}

void CommandBuffer::replay(size_t first_node, size_t end_node, Slots slots, bool is_observed,
                           const StepRunner& runner) const {
  for (const Node& node : std::span(graph_.nodes).subspan(first_node, end_node - first_node)) {
    if (node.function == nullptr || is_observed) {
      runner.run_step(*node.step, slots);
      continue;
    }
    const SmallArray<void*, 64> arrays(node.argument_count);
    const Location* arguments = graph_.arguments.data() + node.first_argument;
    for (uint32_t i = 0; i < node.argument_count; ++i) arrays[i] = address_of(arguments[i], slots);
    node.function(arrays.data(), nullptr);
  }
}

void plan_command_buffers(Sequence& sequence, const Flags& flags, const std::function<bool(const Step&)>& can_record) {
  const WordList kinds = flags.recorded_step_kinds();
  if (!kinds.empty()) RunFinder(kinds, flags.graph_min_size, can_record).visit(sequence);
}

std::vector<std::string_view> kinds_of_fusions(std::span<const Instruction* const> fusions) {
  int dots = 0;
  bool slices = false;
  for (const Instruction* fusion : fusions) {
    const bool is_routine = fusion->get<Fusion>().kind == Fusion::Kind::kRoutine;
    for (const auto& instruction : fusion->body().instructions()) {
      if (is_routine && instruction->is(Opcode::kConvolution)) return {"CONVOLUTION"};
      dots += is_routine && instruction->is(Opcode::kDot) ? 1 : 0;
      slices |= instruction->is(Opcode::kDynamicSlice) || instruction->is(Opcode::kDynamicUpdateSlice);
    }
  }
  if (dots > 1) return {"CUBLAS", "CUBLASLT", "CUDNN"};  // attention
  if (dots > 0) return {"CUBLAS", "CUBLASLT"};
  if (slices) return {"FUSION", "DYNAMIC_SLICE_FUSION"};
  return {"FUSION"};
}

std::vector<Sequence*> sequences_in(const Step& step) {
  std::vector<Sequence*> inner;
  if (const auto* loop = std::get_if<LoopStep>(&step)) {
    if (loop->condition) inner.push_back(loop->condition.get());
    inner.push_back(loop->body.get());
  } else if (const auto* branch = std::get_if<BranchStep>(&step)) {
    for (const auto& sequence : branch->branches) inner.push_back(sequence.get());
  }
  return inner;
}

}  // namespace stretto
