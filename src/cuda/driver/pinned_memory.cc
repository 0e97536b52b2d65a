#include "cuda/driver/pinned_memory.h"

#include <atomic>

#include "base/error.h"
#include "base/log.h"
#include "cuda/driver/driver.h"
#include "cuda/driver/gpu.h"
#include "runtime/host_arena.h"
#include "runtime/memory_pool.h"
#include "runtime/trace.h"

namespace stretto::cuda {
namespace {

// Enough to stage eight transfers at once. Pinning is slow, so more would delay every start.
constexpr int64_t kDefaultArenaBytes = 64 << 20;

// Copies are right without it, and only slower.
void register_with_driver(std::span<std::byte> memory) {
  if (memory.empty()) return;
  if (driver().cuMemHostRegister_v2(memory.data(), memory.size(), api::kHostRegisterPortable) !=
      api::Status::kSuccess) {
    warn("the CUDA driver cannot pin host memory, so transfers to and from the GPU will be slower");
  }
}

// A context is current in all but `release` and `contains`.
class PinnedMemory {
 public:
  explicit PinnedMemory(int64_t start_ns)
      : arena_(*staging_arena(kDefaultArenaBytes)),
        overflow_({std::bind_front(&PinnedMemory::map, this), std::bind_front(&PinnedMemory::unmap, this)},
                  memory_stats().capacity) {
    register_with_driver(arena_.memory());
    arena_.trace_start_up(start_ns);
  }

  std::byte* allocate(int64_t bytes) {
    std::byte* memory = arena_.take(bytes);
    return memory != nullptr ? memory : overflow_.allocate(bytes);
  }

  void release(std::byte* memory, int64_t bytes) {
    if (!arena_.contains({memory, 1})) return overflow_.release(memory);
    arena_.give_back(memory, bytes);
  }

  bool contains(std::span<const std::byte> data) const { return arena_.contains(data) || overflow_.contains(data); }

 private:
  std::byte* map(int64_t bytes) {
    const int64_t start_ns = trace_clock_ns();
    std::unique_ptr<HostArena> segment;
    try {
      segment = std::make_unique<HostArena>(bytes);
    } catch (const Error&) {
      return nullptr;
    }
    std::byte* start = segment->memory().data();
    register_with_driver(segment->memory());
    segments_.emplace(start, std::move(segment));
    arena_.trace_overflow(start_ns, bytes);
    return start;
  }

  void unmap(std::byte* start) {
    driver().cuMemHostUnregister(start);
    segments_.erase(start);
  }

  HostArena& arena_;
  MemoryPool overflow_;
  // The pool's, under its lock. Like the arena, they are whole pages that a fork does not share.
  std::map<std::byte*, std::unique_ptr<HostArena>> segments_;
};

// Never destroyed, since arrays may be freed while the process exits.
std::atomic<PinnedMemory*> instance = nullptr;

}  // namespace

const std::shared_ptr<HostArena>& staging_arena(int64_t bytes) {
  static const auto* arena = new std::shared_ptr<HostArena>(std::make_shared<HostArena>(bytes));
  return *arena;
}

std::shared_ptr<std::byte> allocate_pinned_memory(const Gpu& gpu, int64_t bytes) {
  check_capacity(bytes);
  const Gpu::Scope scope(gpu);
  static PinnedMemory* const pinned = instance = new PinnedMemory(trace_clock_ns());
  const int64_t size = std::max<int64_t>(bytes, 1);
  std::byte* memory = pinned->allocate(size);
  if (memory == nullptr)
    fail(ErrorCode::kResourceExhausted, "Out of memory allocating {} bytes of pinned host memory", bytes);
  return {memory, [size](std::byte* start) {
            if (!is_in_forked_child()) pinned->release(start, size);
          }};
}

bool is_pinned(std::span<const std::byte> data) {
  const PinnedMemory* pinned = instance;
  return pinned != nullptr && pinned->contains(data);
}

}  // namespace stretto::cuda
