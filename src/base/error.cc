#include "base/error.h"

namespace stretto {

void throw_formatted(ErrorCode code, fmt::string_view format, fmt::format_args args) {
  throw Error(code, fmt::vformat(format, args));
}

void throw_broken_invariant(const char* condition, const char* file, int line) {
  fail(ErrorCode::kInternal, "a fault in Stretto: `{}` does not hold at {}:{}", condition, file, line);
}

}  // namespace stretto
