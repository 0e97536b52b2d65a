// The bytes that an operation has read and written.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>

namespace stretto::test_gpu {

class Footprint {
 public:
  void add(uint64_t address, uint64_t bytes, bool writes);
  bool is_empty() const { return pages_.empty(); }

  // A byte that one writes and the other uses.
  std::optional<uint64_t> conflict_with(const Footprint& other) const;
  // Whether it has used any page of the range.
  bool touches(uint64_t address, uint64_t bytes) const;

 private:
  static constexpr uint64_t kPageBytes = 4096, kWordBits = 64;
  struct Page {
    std::array<uint64_t, kPageBytes / kWordBits> read = {}, written = {};
  };
  std::unordered_map<uint64_t, Page> pages_;
};

}  // namespace stretto::test_gpu
