// The GPUs' allocations, and the host's pinned ranges. A device address is never used twice, and faults on the host.
#pragma once

#include <map>
#include <string>

#include "cuda/emulator/emulator.h"

namespace stretto::test_gpu {

class Memory {
 public:
  struct Allocation {
    ptx::Region region;
    int gpu = 0;
  };

  // It holds garbage.
  uint64_t allocate(int gpu, uint64_t bytes);
  void free(uint64_t address);
  uint64_t used_bytes(int gpu) const;

  // The one that holds the address, or null.
  const Allocation* find(uint64_t address) const;
  // Throws unless the bytes lie in one allocation of that GPU.
  std::byte* reach(int gpu, uint64_t address, uint64_t bytes) const;

  void pin(const void* host, uint64_t bytes);
  // Gives the range's size, or 0 if no pinned range starts there.
  uint64_t unpin(const void* host);
  enum class Pinned { kNone, kPart, kAll };
  // All means within one range.
  Pinned pinned(const void* host, uint64_t bytes) const;

 private:
  std::map<uint64_t, Allocation> allocations_;
  std::map<uint64_t, uint64_t> pinned_ends_;  // by their starts
  uint64_t next_address_ = uint64_t{0xd0} << 48;
};

}  // namespace stretto::test_gpu
