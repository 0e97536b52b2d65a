// A command buffer as CUDA graphs. A graph holds addresses, so a few are kept: a loop that swaps its buffers, or a step
// that alternates between two sets of arrays, then replays with no update.
#pragma once

#include <list>
#include <mutex>
#include <optional>

#include "cuda/step_timer.h"
#include "runtime/command_buffer.h"

namespace stretto::cuda {

// A graph cannot wait for the host or for another stream. It takes kernels, copies, and short loops of known length.
bool can_record(const Step& step);

// For one GPU. Any thread may use it.
class GraphCache {
 public:
  // All that a graph's work depends on.
  struct Key {
    std::vector<std::byte*> addresses;
    int64_t device = 0;  // its number in the program
    bool is_timed = false;

    bool operator==(const Key&) const = default;
  };
  struct Entry {
    Key key;
    std::deque<TimedStep> timed_steps;  // whose markers are in the graph
    std::optional<Graph> graph;
  };
  using Record = std::function<void(Stream&, Entry&)>;

  GraphCache(Gpu& gpu, const Sequence& sequence, const CommandBuffer& buffer);

  // Those of a frame's addresses that the steps use.
  std::vector<std::byte*> addresses_in(Slots slots) const;
  // Calls `launch` on an entry with that key, which nobody else has meanwhile. `record` gives it its work if need be.
  void use(Key key, const Record& record, const std::function<void(const Entry&)>& launch);

 private:
  // A list of one.
  std::list<Entry> take(const Key& key, bool& is_first);

  Gpu& gpu_;
  const CommandBuffer& buffer_;
  std::vector<int> slots_;
  std::mutex mutex_;
  std::list<Entry> entries_;  // the latest used first
};

}  // namespace stretto::cuda
