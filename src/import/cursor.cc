#include "import/cursor.h"

#include <bit>
#include <cstring>

#include "base/error.h"

namespace stretto::bytecode {

void fail_damaged(std::string_view cause) { fail(ErrorCode::kInvalidArgument, "damaged MLIR bytecode: {}", cause); }

void fail_missing(const char* what, uint64_t index, size_t size) {
  fail_damaged(fmt::format("it refers to {} number {}, of {}", what, index, size));
}

void Cursor::fail_truncated() const {
  fail(ErrorCode::kInvalidArgument, "truncated MLIR bytecode: {} ends too early", what_);
}

std::string_view Cursor::bytes(uint64_t size) {
  if (size > rest_.size()) fail_truncated();
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

// The first byte's trailing zeros count the bytes that follow.
uint64_t Cursor::varint() {
  const uint8_t first = byte();
  if ((first & 1) != 0) return first >> 1;
  const int more = std::countr_zero(first);
  uint64_t high = 0;
  std::memcpy(&high, bytes(more).data(), more);
  return more == 8 ? high : (high << 8 | first) >> (more + 1);
}

int64_t Cursor::signed_varint() {
  const uint64_t zigzag = varint();
  return static_cast<int64_t>((zigzag >> 1) ^ -(zigzag & 1));
}

Flagged Cursor::flagged_varint() {
  const uint64_t bits = varint();
  return {bits >> 1, (bits & 1) != 0};
}

size_t Cursor::count() {
  const uint64_t count = varint();
  if (count > rest_.size()) fail_truncated();
  return count;
}

Dims Cursor::signed_varints() {
  Dims values(count());
  for (int64_t& value : values) value = signed_varint();
  return values;
}

std::string_view Cursor::terminated_text() {
  const std::string_view text = bytes(rest_.find('\0'));
  byte();
  return text;
}

}  // namespace stretto::bytecode
