// Transports between pretend processes. One thread delivers all messages, in order on each link and at random across
// links.
#pragma once

#include <vector>

#include "comm/transport.h"

namespace stretto::pretend {

class MemoryNetwork {
 public:
  MemoryNetwork(int processes, int64_t arena_bytes);
  ~MemoryNetwork();

  // It must be let go of before the network is.
  std::shared_ptr<Transport> transport(int process) const { return transports_[process]; }
  // From now on, all that names the process fails.
  void lose(int process);
  // In buffers that have not been given back.
  int64_t bytes_allocated() const;

  struct State;

 private:
  std::unique_ptr<State> state_;
  std::vector<std::shared_ptr<Transport>> transports_;
};

}  // namespace stretto::pretend
