// Reads the primitive encodings of MLIR bytecode, and never past the end.
#pragma once

#include <string_view>

#include "base/integers.h"

namespace stretto::bytecode {

[[noreturn]] void fail_damaged(std::string_view cause);

struct Flagged {
  uint64_t value = 0;
  bool flag = false;
};

class Cursor {
 public:
  // `what` names the bytes in messages.
  Cursor(std::string_view bytes, const char* what) : rest_(bytes), what_(what) {}

  bool at_end() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view bytes(uint64_t size);
  uint8_t byte() { return bytes(1)[0]; }
  uint64_t varint();
  int64_t signed_varint();
  Flagged flagged_varint();
  // The length of a list whose items follow. Each takes a byte or more, so it is safe to allocate that many.
  size_t count();
  Dims signed_varints();
  std::string_view blob() { return bytes(varint()); }
  std::string_view terminated_text();

 private:
  [[noreturn]] void fail_truncated() const;

  std::string_view rest_;
  const char* what_;
};

[[noreturn]] void fail_missing(const char* what, uint64_t index, size_t size);

// table[index], for an index that was read from the input.
template <typename Table>
auto& entry_of(Table& table, uint64_t index, const char* what) {
  if (index >= table.size()) fail_missing(what, index, table.size());
  return table[index];
}

}  // namespace stretto::bytecode
