// A run of steps that is recorded once and then replayed. The record is a task graph: a flat list of calls, in which
// chains of small steps that share no memory run side by side. It holds places in a frame and no addresses, so any
// number of runs can replay it at once, on any buffers.
#pragma once

#include <mutex>

#include "base/flags.h"
#include "runtime/plan.h"

namespace stretto {

// Runs a step in the ordinary way.
class StepRunner {
 public:
  virtual void run_step(const Step& step, Slots slots) const = 0;

 protected:
  ~StepRunner() = default;
};

class CommandBuffer {
 public:
  // Of the steps from `first` to just before `end`. `number` tells it from the program's others.
  CommandBuffer(int number, size_t first, size_t end) : number(number), first(first), end(end) {}

  // The first launch records.
  void launch(const Sequence& sequence, Slots slots, const RunOptions& options, const StepRunner& runner) const;

  const int number;
  const size_t first, end;

 private:
  struct Node {
    const Step* step = nullptr;
    Command::Function function = nullptr;  // if the step is no more than this call
    uint32_t first_argument = 0, argument_count = 0;
  };
  // Chains that run side by side, each from one bound in the list of nodes to the next.
  struct Phase {
    std::vector<size_t> bounds;
    ThreadPool* pool = nullptr;  // null if there is one chain
  };
  struct Graph {
    std::vector<Node> nodes;
    std::vector<Location> arguments;
    std::vector<Phase> phases;
  };
  class Recorder;

  void record(const Sequence& sequence) const;
  void replay(size_t first_node, size_t end_node, Slots slots, bool is_observed, const StepRunner& runner) const;

  mutable std::mutex recording_;
  mutable std::atomic<bool> is_recorded_ = false;
  mutable Graph graph_;
};

inline constexpr std::string_view kCommandBufferTrack = "Command Buffers";

// Gives a command buffer to each long enough run of steps of the kinds that the flags list, also in loops and branches.
// `can_record` may rule out more. The buffers are numbered from 0.
void plan_command_buffers(Sequence& sequence, const Flags& flags,
                          const std::function<bool(const Step&)>& can_record = nullptr);

// The Launch::kinds of Stretto's own kernels for these fusions. They are the names of what would run them in XLA:GPU.
std::vector<std::string_view> kinds_of_fusions(std::span<const Instruction* const> fusions);

// A loop's condition and body, or the branches.
std::vector<Sequence*> sequences_in(const Step& step);

}  // namespace stretto
