#include "comm/network/arena.h"

#include "runtime/memory.h"
#include "runtime/trace.h"

namespace stretto::network {
namespace {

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

}  // namespace

int64_t default_arena_bytes(int64_t memory_bytes) {
  constexpr int64_t kDocumentedBytes = int64_t{16} << 30;
  constexpr int64_t kShare = 64;
  return std::min(kDocumentedBytes, memory_bytes / kShare);
}

class Arena::Range final : public NetworkBuffer {
 public:
  Range(std::shared_ptr<Arena> arena, std::byte* start, int64_t size) : arena_(std::move(arena)), bytes_(start, size) {}
  ~Range() override {
    if (!bytes_.empty()) arena_->pages_->give_back(bytes_.data(), std::ssize(bytes_));
  }
  std::span<std::byte> bytes() const override { return bytes_; }

 private:
  std::shared_ptr<Arena> arena_;
  std::span<std::byte> bytes_;
};

Arena::Arena(UcxContext context, int64_t bytes, std::shared_ptr<HostArena> pages)
    : context_(std::move(context)), pages_(std::move(pages)) {
  const int64_t start_ns = trace_clock_ns();
  if (pages_ == nullptr) pages_ = std::make_shared<HostArena>(bytes);
  if (pages_->memory().empty()) return;
  registration_ = register_memory(context_, pages_->memory());
  pages_->trace_start_up(start_ns);
}

std::unique_ptr<NetworkBuffer> Arena::allocate(int64_t bytes) {
  check_capacity(bytes);
  if (bytes == 0) return std::make_unique<Range>(shared_from_this(), pages_->memory().data(), 0);
  if (std::byte* start = pages_->take(bytes)) return std::make_unique<Range>(shared_from_this(), start, bytes);
  const int64_t start_ns = trace_clock_ns();
  auto buffer = std::make_unique<MappedOnDemand>(context_, bytes);
  pages_->trace_overflow(start_ns, bytes);
  return buffer;
}

ucp_mem* Arena::registration_of(std::span<const std::byte> data) const {
  return pages_->contains(data) ? registration_.get() : nullptr;
}

}  // namespace stretto::network
