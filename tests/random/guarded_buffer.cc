#include "random/guarded_buffer.h"

#include <cstring>

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

namespace stretto::random {
namespace {

constexpr int kPattern = 0x5a;
constexpr int64_t kLeastGuard = 256;

bool holds_pattern(const std::byte* begin, const std::byte* end) {
  return begin == end || (*begin == std::byte{kPattern} && std::memcmp(begin, begin + 1, end - begin - 1) == 0);
}

}  // namespace

GuardedBuffer::GuardedBuffer(const Shape& shape, Place place)
    : page_(sysconf(_SC_PAGESIZE)), bytes_(shape.bytes()), usable_(round_up(bytes_ + 3 * kLeastGuard, page_)) {
  void* mapping = mmap(nullptr, usable_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  STRETTO_CHECK(mapping != MAP_FAILED);
  start_ = static_cast<std::byte*>(mapping) + page_;
  STRETTO_CHECK(mprotect(start_, usable_, PROT_READ | PROT_WRITE) == 0);
  std::memset(start_, kPattern, usable_);
  data_ = start_;
  if (place == Place::kAtEnd) data_ += usable_ - bytes_;
  if (place == Place::kUnaligned) data_ += kLeastGuard + byte_width(shape.type);
}

GuardedBuffer::~GuardedBuffer() { munmap(start_ - page_, usable_ + 2 * page_); }

bool GuardedBuffer::guards_are_intact() const {
  return holds_pattern(start_, data_) && holds_pattern(data_ + bytes_, start_ + usable_);
}

}  // namespace stretto::random
