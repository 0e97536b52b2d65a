#include "comm/network/arena.h"

#include <sys/mman.h>

#include "base/error.h"
#include "runtime/memory.h"
#include "runtime/trace.h"

namespace stretto::network {
namespace {

constexpr int64_t kPageBytes = 4096;

// JAX starts a profile only after start-up, so every event says how large the arena is.
void trace_mapping(int64_t start_ns, int64_t bytes, const char* cause, int64_t arena_bytes) {
  if (!is_tracing()) return;
  trace_event(
      kTransportTrack,
      {"MapDmaBuffer", start_ns, trace_clock_ns(), {{"bytes", bytes}, {"cause", cause}, {"arena_bytes", arena_bytes}}});
}

class MappedOnDemand final : public NetworkBuffer {
 public:
  MappedOnDemand(const UcxContext& context, int64_t size)
      : block_(size), registration_(register_memory(context, bytes())) {}
  std::span<std::byte> bytes() const override { return {block_.data(), static_cast<size_t>(block_.size())}; }
  bool is_in_arena() const override { return false; }

 private:
  Block block_;
  Registration registration_;
};

// As with a Block, a kernel may read a little past the end.
int64_t mapped_size(int64_t bytes) { return bytes + kPageBytes; }

}  // namespace

int64_t default_arena_bytes(int64_t memory_bytes) {
  constexpr int64_t kDocumentedBytes = int64_t{16} << 30;
  constexpr int64_t kShare = 64;
  return std::min(kDocumentedBytes, memory_bytes / kShare);
}

class Arena::Range final : public NetworkBuffer {
 public:
  Range(std::shared_ptr<Arena> arena, int64_t offset, int64_t size)
      : arena_(std::move(arena)), offset_(offset), size_(size) {}
  ~Range() override { arena_->release(offset_, round_up(size_, Block::kAlignment)); }
  std::span<std::byte> bytes() const override { return arena_->memory_.subspan(offset_, size_); }

 private:
  std::shared_ptr<Arena> arena_;
  int64_t offset_, size_;
};

Arena::Arena(UcxContext context, int64_t bytes) : context_(std::move(context)) {
  if (bytes == 0) return;
  const int64_t start_ns = trace_clock_ns();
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
  registration_ = register_memory(context_, memory_);
  free_[0] = bytes;
  trace_mapping(start_ns, bytes, "start-up", bytes);
}

std::unique_ptr<NetworkBuffer> Arena::allocate(int64_t bytes) {
  check_capacity(bytes);
  if (bytes == 0) return std::make_unique<Range>(shared_from_this(), 0, 0);
  const int64_t needed = round_up(bytes, Block::kAlignment);
  {
    const std::lock_guard lock(mutex_);
    // The first range that fits, so that the same few pages serve step after step.
    const auto range = std::ranges::find_if(free_, [&](const auto& entry) { return entry.second >= needed; });
    if (range != free_.end()) {
      const auto [offset, length] = *range;
      free_.erase(range);
      if (length > needed) free_[offset + needed] = length - needed;
      return std::make_unique<Range>(shared_from_this(), offset, bytes);
    }
  }
  const int64_t start_ns = trace_clock_ns();
  auto buffer = std::make_unique<MappedOnDemand>(context_, bytes);
  trace_mapping(start_ns, bytes, "the arena is full", std::ssize(memory_));
  return buffer;
}

void Arena::release(int64_t offset, int64_t bytes) {
  if (bytes == 0) return;
  const std::lock_guard lock(mutex_);
  if (const auto after = free_.extract(offset + bytes)) bytes += after.mapped();
  auto before = free_.lower_bound(offset);
  if (before != free_.begin()) --before;
  if (before != free_.end() && before->first + before->second == offset) {
    before->second += bytes;
  } else {
    free_[offset] = bytes;
  }
}

ucp_mem* Arena::registration_of(std::span<const std::byte> data) const {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(data.data()) - reinterpret_cast<uintptr_t>(memory_.data());
  return offset < memory_.size() && data.size() <= memory_.size() - offset ? registration_.get() : nullptr;
}

}  // namespace stretto::network
