// Finds accesses of different threads that nothing orders.
#include "base/error.h"
#include "cuda/emulator/warp.h"

namespace stretto::ptx {
namespace {

bool is_of_warp(const Touch& touch, const Warp& warp) {
  return (touch.thread & ~Touch::kSeveralInWarp) / kLanes == warp.number;
}

bool is_unordered(const Touch& touch, const Warp& warp, int thread) {
  if (touch.block_epoch != warp.block.epoch || touch.thread == thread) return false;
  return !is_of_warp(touch, warp) || touch.warp_epoch == warp.epoch;
}

// Returns false on a race within the block.
[[gnu::always_inline]] inline bool record(Touch& read, Touch& written, const Warp& warp, int lane, bool writes) {
  const int thread = warp.number * kLanes + lane;
  if (is_unordered(written, warp, thread) || (writes && is_unordered(read, warp, thread))) return false;
  Touch now{warp.block.epoch, warp.epoch, static_cast<uint16_t>(thread)};
  if (!writes && is_unordered(read, warp, thread))
    now.thread |= is_of_warp(read, warp) ? Touch::kSeveralInWarp : Touch::kSeveralWarps;
  (writes ? written : read) = now;
  return true;
}

[[noreturn]] void report(const char* fault, const Warp& warp, int lane, bool writes, const char* space, uint64_t at) {
  fail(ErrorCode::kInternal, "{}: thread {} {} {} byte {:#x}, which another has used", fault,
       warp.number * kLanes + lane, writes ? "writes" : "reads", space, at);
}

}  // namespace

void record_shared(Warp& warp, Mask lanes, const Offsets& offsets, uint32_t bytes, bool writes) {
  Block& block = warp.block;
  const int grain_bits = block.kernel.grain_bits;
  const uint32_t epoch = block.epoch, grains = std::max(bytes >> grain_bits, 1U);
  // A read adds nothing to those of several warps, or of several lanes of its own since their last barrier.
  const auto is_covered = [&](const Touch& read) {
    if (read.block_epoch != epoch || read.thread < Touch::kSeveralInWarp) return false;
    return read.thread >= Touch::kSeveralWarps || (is_of_warp(read, warp) && read.warp_epoch == warp.epoch);
  };
  Touch *const reads = block.reads.data(), *const written = block.writes.data();
  for_each_lane(lanes, [&](int lane) {
    for (uint32_t grain = offsets[lane] >> grain_bits, end = grain + grains; grain < end; ++grain) {
      if (!writes && is_covered(reads[grain])) continue;
      const uint32_t at = grain << grain_bits;
      if (written[grain].block_epoch == kInFlight)
        fail(ErrorCode::kInternal, "shared byte {} is the target of a cp.async that has not been waited for", at);
      if (!record(reads[grain], written[grain], warp, lane, writes))
        report("a barrier is missing", warp, lane, writes, "shared", at);
    }
  });
}

void record_shared(Warp& warp, int lane, uint64_t offset, uint32_t bytes, bool writes) {
  Offsets offsets;
  offsets[lane] = offset;
  record_shared(warp, Mask{1} << lane, offsets, bytes, writes);
}

void record_global(Warp& warp, int lane, uint64_t address, uint32_t bytes, uint32_t element_bytes, bool writes) {
  Block& block = warp.block;
  auto& [number, page] = block.last_page;
  if (page == nullptr || number != address / TouchedPage::kBytes) {
    number = address / TouchedPage::kBytes;
    page = &block.pages[number];
  }
  const auto is_foreign = [&](const Touch& touch) {
    return touch.block_epoch != 0 && touch.block_epoch < block.first_epoch;
  };
  for (uint64_t at = address; at < address + bytes; at += element_bytes) {
    Touch &read = page->reads[at % TouchedPage::kBytes], &written = page->writes[at % TouchedPage::kBytes];
    if (is_foreign(written) || (writes && is_foreign(read))) report("blocks race", warp, lane, writes, "global", at);
    if (!is_foreign(read) && !record(read, written, warp, lane, writes))
      report("a barrier is missing", warp, lane, writes, "global", at);
  }
}

}  // namespace stretto::ptx
