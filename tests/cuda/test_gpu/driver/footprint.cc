#include "cuda/test_gpu/driver/footprint.h"

#include <algorithm>
#include <bit>

namespace stretto::test_gpu {

void Footprint::add(uint64_t address, uint64_t bytes, bool writes) {
  const uint64_t end = address + bytes;
  while (address < end) {
    Page& page = pages_[address / kPageBytes];
    auto& words = writes ? page.written : page.read;
    do {
      const uint64_t first = address % kWordBits, count = std::min(kWordBits - first, end - address);
      words[address % kPageBytes / kWordBits] |= ~uint64_t{0} >> (kWordBits - count) << first;
      address += count;
    } while (address < end && address % kPageBytes != 0);
  }
}

std::optional<uint64_t> Footprint::conflict_with(const Footprint& other) const {
  if (other.pages_.size() < pages_.size()) return other.conflict_with(*this);
  for (const auto& [number, ours] : pages_) {
    const auto found = other.pages_.find(number);
    if (found == other.pages_.end()) continue;
    const Page& theirs = found->second;
    for (size_t i = 0; i < ours.read.size(); ++i) {
      const uint64_t both =
          (ours.written[i] & (theirs.read[i] | theirs.written[i])) | (ours.read[i] & theirs.written[i]);
      if (both != 0) return number * kPageBytes + i * kWordBits + std::countr_zero(both);
    }
  }
  return std::nullopt;
}

bool Footprint::touches(uint64_t address, uint64_t bytes) const {
  const uint64_t first = address / kPageBytes, last = (address + bytes - 1) / kPageBytes;
  return std::ranges::any_of(pages_, [&](const auto& page) { return first <= page.first && page.first <= last; });
}

}  // namespace stretto::test_gpu
