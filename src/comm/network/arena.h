// A host arena that is registered with UCX, from which transfers take their buffers.
#pragma once

#include "comm/network/ucx_worker.h"
#include "comm/transport.h"
#include "runtime/host_arena.h"

namespace stretto::network {

// XLA's 16 GiB, scaled down to a small share of the memory that this process has to itself.
int64_t default_arena_bytes(int64_t memory_bytes);

// Any thread may use it. Its buffers keep it alive.
class Arena : public std::enable_shared_from_this<Arena> {
 public:
  // Maps so many bytes, unless it is given `pages`. Throws RESOURCE_EXHAUSTED, naming the flag, if there is no room.
  Arena(UcxContext context, int64_t bytes, std::shared_ptr<HostArena> pages);

  // Mapped on demand if no free range is long enough.
  std::unique_ptr<NetworkBuffer> allocate(int64_t bytes);
  // Null unless all of `data` is in the arena.
  ucp_mem* registration_of(std::span<const std::byte> data) const;

 private:
  class Range;

  UcxContext context_;
  std::shared_ptr<HostArena> pages_;
  Registration registration_;
};

}  // namespace stretto::network
