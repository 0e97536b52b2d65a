#include "ir/literal.h"

#include <cstdlib>

#include "base/error.h"

namespace stretto {

Literal::Literal(Shape shape) : shape_(std::move(shape)) {
  constexpr int64_t kAlignment = 64;
  const int64_t size = round_up(shape_.bytes() + 1, kAlignment);
  auto* memory = static_cast<std::byte*>(std::aligned_alloc(kAlignment, size));
  if (memory == nullptr) {
    fail(ErrorCode::kResourceExhausted, "out of memory allocating {} bytes for {}", size, to_string(shape_));
  }
  data_.reset(memory, std::free);
  std::memset(memory, 0, size);
}

Literal::Literal(Shape shape, const void* bytes) : Literal(std::move(shape)) {
  if (shape_.bytes() > 0) std::memcpy(data(), bytes, shape_.bytes());
}

int64_t Literal::integer_at(int64_t position) const {
  const int width = byte_width(shape_.type);
  uint64_t bits = 0;
  std::memcpy(&bits, data() + position * width, width);
  if (!is_signed(shape_.type)) return static_cast<int64_t>(bits);
  const int spare = 64 - bit_width(shape_.type);
  return static_cast<int64_t>(bits << spare) >> spare;
}

bool Literal::is_splat() const {
  const int width = byte_width(shape_.type);
  return shape_.bytes() > 0 && std::memcmp(data(), data() + width, shape_.bytes() - width) == 0;
}

Literal Literal::reshaped(Shape shape) const {
  STRETTO_CHECK(shape.bytes() == shape_.bytes());
  Literal result = *this;
  result.shape_ = std::move(shape);
  return result;
}

bool Literal::operator==(const Literal& other) const {
  return shape_ == other.shape_ && (data() == other.data() || std::memcmp(data(), other.data(), shape_.bytes()) == 0);
}

}  // namespace stretto
