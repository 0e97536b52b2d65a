#pragma once

#include <cstddef>

#include "ir/shape.h"

namespace stretto::random {

// Memory for an array, between pages that fault when touched. What the array leaves free holds a known pattern.
class GuardedBuffer {
 public:
  enum class Place : uint8_t {
    kAtStart,    // reading before the array faults
    kAtEnd,      // reading past it faults
    kUnaligned,  // to anything wider than an element
  };

  GuardedBuffer(const Shape& shape, Place place);
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer();

  std::byte* data() const { return data_; }
  bool guards_are_intact() const;

 private:
  int64_t page_, bytes_, usable_;
  std::byte* start_ = nullptr;  // of the usable pages
  std::byte* data_ = nullptr;
};

}  // namespace stretto::random
