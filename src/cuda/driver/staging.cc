// A stream's copies to and from the host. They pass through pinned memory in pieces, two at a time, so that the host
// copies one while the bus carries the other.
#include <cstring>

#include "cuda/driver/driver.h"
#include "cuda/driver/pinned_memory.h"
#include "cuda/driver/recovery.h"
#include "cuda/driver/stream.h"

namespace stretto::cuda {
namespace {

// Long enough to hide the cost of a copy's start, and short enough to stay in the host's cache.
constexpr int64_t kPieceBytes = 4 << 20;

// If an error cuts a transfer short, this waits for the copies that were queued, before their memory is reused.
class Drain {
 public:
  explicit Drain(Stream& stream) : stream_(stream) {}
  Drain(const Drain&) = delete;
  ~Drain() {
    if (std::uncaught_exceptions() > exceptions_) quietly(stream_.gpu(), [&] { stream_.finish(); });
  }

 private:
  Stream& stream_;
  const int exceptions_ = std::uncaught_exceptions();
};

}  // namespace

void Stream::upload(std::byte* to, const std::byte* host, int64_t bytes) {
  if (bytes == 0) return;
  const Gpu::Scope scope(gpu_);
  if (is_pinned({host, host + bytes})) {
    STRETTO_CALL_DRIVER(cuMemcpyHtoDAsync_v2, address_of(to), host, bytes, handle_);
    return finish();
  }
  std::shared_ptr<std::byte> memory;
  const Drain drain(*this);
  for (int64_t offset = 0; offset < bytes; offset += kPieceBytes) {
    // The first piece waits for nothing, so a short upload never holds up the host.
    retire_uploads(offset == 0 ? SIZE_MAX : 1);
    const int64_t size = std::min(kPieceBytes, bytes - offset);
    Marker copied(gpu_);
    memory = allocate_pinned_memory(gpu_, size);
    std::memcpy(memory.get(), host + offset, size);
    STRETTO_CALL_DRIVER(cuMemcpyHtoDAsync_v2, address_of(to + offset), memory.get(), size, handle_);
    const std::lock_guard lock(mutex_);
    mark(copied);
    uploads_.push_back({std::move(memory), std::move(copied)});
  }
}

void Stream::retire_uploads(size_t most_unfinished) {
  const std::lock_guard lock(mutex_);
  for (; !uploads_.empty(); uploads_.pop_front()) {
    const Marker& oldest = uploads_.front().copied;
    if (uploads_.size() > most_unfinished) {
      oldest.wait();
    } else if (!oldest.is_reached()) {
      return;
    }
  }
}

void Stream::download(std::byte* host, const std::byte* from, int64_t bytes) {
  if (bytes == 0) return;
  const Gpu::Scope scope(gpu_);
  if (is_pinned({host, host + bytes})) {
    STRETTO_CALL_DRIVER(cuMemcpyDtoHAsync_v2, host, address_of(from), bytes, handle_);
    return finish();
  }
  const auto size_at = [&](int64_t offset) { return std::min(kPieceBytes, bytes - offset); };
  std::list<Staged> pieces;
  const Drain drain(*this);
  for (int64_t asked = 0, arrived = 0; arrived < bytes; arrived += kPieceBytes) {
    for (; asked < bytes && pieces.size() < 2; asked += kPieceBytes) {
      Staged& piece = pieces.emplace_back(Staged{allocate_pinned_memory(gpu_, size_at(asked)), Marker(gpu_)});
      STRETTO_CALL_DRIVER(cuMemcpyDtoHAsync_v2, piece.memory.get(), address_of(from + asked), size_at(asked), handle_);
      mark(piece.copied);
    }
    pieces.front().copied.wait();
    std::memcpy(host + arrived, pieces.front().memory.get(), size_at(arrived));
    pieces.pop_front();
  }
}

}  // namespace stretto::cuda
