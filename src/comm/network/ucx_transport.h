// The transport between processes: a thread that moves frames through UCX, sleeps when there are none, and watches the
// peers' heartbeats.
#pragma once

#include <string>
#include <vector>

#include "comm/network/interface.h"
#include "comm/transport.h"

namespace stretto {
class HostArena;
}

namespace stretto::network {

struct TransportSettings {
  int process = 0;
  std::vector<std::string> hosts;  // of each process, for messages
  uint64_t job = 0;                // frames of another job are dropped
  Interface interface;
  int64_t arena_bytes = 0;
  double timeout_seconds = 30;
  std::shared_ptr<HostArena> arena;  // if the process has one already, which takes the place of a new one
};

// Destroying it, or the process's exit, leaves the job.
class UcxTransport : public Transport {
 public:
  // What the others need to reach this process.
  virtual std::string address() const = 0;
  // Takes each process's address. Messages flow from now on.
  virtual void connect(const std::vector<std::string>& addresses) = 0;
  // Returns when the peers have all that was sent to them, or are lost. What they then expect of this process fails,
  // with `reason` if that is not empty.
  virtual void leave(const std::string& reason) = 0;
};

// Loads UCX, maps the arena and listens.
std::shared_ptr<UcxTransport> make_ucx_transport(TransportSettings settings);

// Loads UCX, and gives its version and file.
std::string describe_ucx();

// Calls `leave` on all of this process's transports.
void leave_all_jobs(const std::string& reason);

}  // namespace stretto::network
