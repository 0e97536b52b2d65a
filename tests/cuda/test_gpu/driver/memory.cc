#include "cuda/test_gpu/driver/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/integers.h"

namespace stretto::test_gpu {
namespace {

constexpr int64_t kGarbageBytes = 4 << 20;
constexpr uint64_t kAlignment = 256;  // all that CUDA promises

int garbage_file() {
  static const int file = [] {
    const int made = memfd_create("garbage", MFD_CLOEXEC);
    const std::string garbage(kGarbageBytes, '\xfb');
    STRETTO_CHECK(write(made, garbage.data(), kGarbageBytes) == kGarbageBytes);
    return made;
  }();
  return file;
}

// Private views of one file, so that a page costs nothing until it is written.
std::byte* map_garbage(int64_t bytes) {
  auto* data =
      static_cast<std::byte*>(mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  STRETTO_CHECK(data != MAP_FAILED);
  for (int64_t at = 0; at < bytes; at += kGarbageBytes) {
    STRETTO_CHECK(mmap(data + at, std::min(kGarbageBytes, bytes - at), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, garbage_file(), 0) != MAP_FAILED);
  }
  return data;
}

}  // namespace

uint64_t Memory::allocate(int gpu, uint64_t bytes) {
  const uint64_t address = next_address_ + kAlignment;
  next_address_ += round_up(bytes, kGarbageBytes) + kGarbageBytes;
  allocations_[address] = {{address, bytes, map_garbage(bytes)}, gpu};
  return address;
}

void Memory::free(uint64_t address) {
  const ptx::Region region = allocations_.extract(address).mapped().region;
  munmap(region.data, region.bytes);
}

uint64_t Memory::used_bytes(int gpu) const {
  uint64_t bytes = 0;
  for (const auto& [address, allocation] : allocations_) bytes += allocation.gpu == gpu ? allocation.region.bytes : 0;
  return bytes;
}

const Memory::Allocation* Memory::find(uint64_t address) const {
  const auto next = allocations_.upper_bound(address);
  if (next == allocations_.begin()) return nullptr;
  const Allocation& allocation = std::prev(next)->second;
  return address - allocation.region.address < allocation.region.bytes ? &allocation : nullptr;
}

std::byte* Memory::reach(int gpu, uint64_t address, uint64_t bytes) const {
  const Allocation* allocation = find(address);
  if (allocation == nullptr) fail(ErrorCode::kInternal, "{:#x} is in no live allocation", address);
  if (allocation->gpu != gpu)
    fail(ErrorCode::kInternal, "{:#x} is on GPU {}, not on GPU {}", address, allocation->gpu, gpu);
  const uint64_t offset = address - allocation->region.address;
  if (bytes > allocation->region.bytes - offset) {
    fail(ErrorCode::kInternal, "out of bounds: {} bytes at {} of an allocation of {}", bytes, offset,
         allocation->region.bytes);
  }
  return allocation->region.data + offset;
}

void Memory::pin(const void* host, uint64_t bytes) {
  pinned_ends_[reinterpret_cast<uint64_t>(host)] = reinterpret_cast<uint64_t>(host) + bytes;
}

uint64_t Memory::unpin(const void* host) {
  const auto range = pinned_ends_.extract(reinterpret_cast<uint64_t>(host));
  return range ? range.mapped() - range.key() : 0;
}

Memory::Pinned Memory::pinned(const void* host, uint64_t bytes) const {
  const auto start = reinterpret_cast<uint64_t>(host);
  const auto next = pinned_ends_.lower_bound(start + bytes);
  if (next == pinned_ends_.begin()) return Pinned::kNone;
  const auto [first, end] = *std::prev(next);
  if (end <= start) return Pinned::kNone;
  return first <= start && start + bytes <= end ? Pinned::kAll : Pinned::kPart;
}

}  // namespace stretto::test_gpu
