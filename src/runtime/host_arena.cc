#include "runtime/host_arena.h"

#include <sys/mman.h>

#include "base/error.h"
#include "runtime/memory.h"
#include "runtime/trace.h"

namespace stretto {
namespace {

constexpr int64_t kPageBytes = 4096;

// As with a Block, a kernel may read a little past the end.
int64_t mapped_size(int64_t bytes) { return bytes + kPageBytes; }

}  // namespace

HostArena::HostArena(int64_t bytes) {
  if (bytes == 0) return;
  const int64_t capacity = memory_stats().capacity;
  const int protection = PROT_READ | PROT_WRITE;
  void* start =
      bytes < capacity ? mmap(nullptr, mapped_size(bytes), protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
  if (start == MAP_FAILED) {
    fail(ErrorCode::kResourceExhausted,
         "--megascale_grpc_premap_memory_bytes: no room for an arena of {} bytes on a machine with {}", bytes,
         capacity);
  }
  mapping_ = {start, [bytes](void* mapped) { munmap(mapped, mapped_size(bytes)); }};
  memory_ = {static_cast<std::byte*>(start), static_cast<size_t>(bytes)};
  madvise(start, bytes, MADV_HUGEPAGE);
  madvise(start, bytes, MADV_DONTFORK);
  // Where the limit on locked memory is too low, the pages are only faulted in, which is all that TCP needs.
  if (mlock(start, bytes) != 0) {
    for (int64_t offset = 0; offset < bytes; offset += kPageBytes) memory_[offset] = {};
  }
  free_.give(memory_, memory_);
}

bool HostArena::contains(std::span<const std::byte> data) const {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(data.data()) - reinterpret_cast<uintptr_t>(memory_.data());
  return offset < memory_.size() && data.size() <= memory_.size() - offset;
}

std::byte* HostArena::take(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  return free_.take(round_up(bytes, Block::kAlignment));
}

void HostArena::give_back(std::byte* start, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  free_.give({start, start + round_up(bytes, Block::kAlignment)}, memory_);
}

void HostArena::trace_start_up(int64_t start_ns) const { trace_mapping(start_ns, std::ssize(memory_), "start-up"); }

void HostArena::trace_overflow(int64_t start_ns, int64_t bytes) const {
  trace_mapping(start_ns, bytes, "the arena is full");
}

// JAX starts a profile only after start-up, so every event says how large the arena is.
void HostArena::trace_mapping(int64_t start_ns, int64_t bytes, const char* cause) const {
  if (!is_tracing()) return;
  trace_event(kTransportTrack, {"MapDmaBuffer",
                                start_ns,
                                trace_clock_ns(),
                                {{"bytes", bytes}, {"cause", cause}, {"arena_bytes", std::ssize(memory_)}}});
}

}  // namespace stretto
