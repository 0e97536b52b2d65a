// Tagged messages between the processes of a job.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <span>

namespace stretto {

// Host memory that the network can use as it is. It goes back to where it came from when this is destroyed.
class NetworkBuffer {
 public:
  virtual ~NetworkBuffer() = default;
  virtual std::span<std::byte> bytes() const = 0;
  // False if the arena had no room for it.
  virtual bool is_in_arena() const { return true; }
};

// Any thread may call it, completions too. No call waits for a peer.
class Transport {
 public:
  // Called once, on any thread and perhaps before the call returns, with null or the failure. It must not block.
  using Completion = std::function<void(std::exception_ptr failure)>;

  virtual ~Transport() = default;

  virtual int process() const = 0;
  virtual int process_count() const = 0;

  // From the arena while that lasts, and then mapped on demand.
  virtual std::unique_ptr<NetworkBuffer> allocate(int64_t bytes) = 0;
  // `data` is any memory, and stays valid until the completion. A send meets the receive with the same two processes
  // and tag, whichever comes first; a difference in length fails the receive. A lost peer fails all that names it.
  virtual void send(int peer, uint64_t tag, std::span<const std::byte> data, Completion completion) = 0;
  virtual void receive(int peer, uint64_t tag, std::span<std::byte> data, Completion completion) = 0;
  // Completes, with CANCELLED, the waiting sends and receives whose tags pass the test.
  virtual void cancel(const std::function<bool(uint64_t tag)>& test) = 0;
};

}  // namespace stretto
