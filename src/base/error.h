// Errors are exceptions. The front doors catch them, so none ends the host process.
#pragma once

#include <stdexcept>
#include <string>

#include <fmt/core.h>

namespace stretto {

// Numbered as PJRT's codes are.
enum class ErrorCode {
  kCancelled = 1,
  kUnknown = 2,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kAborted = 10,
  kUnimplemented = 12,
  kInternal = 13,
  kUnavailable = 14,
};

class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

[[noreturn]] void throw_formatted(ErrorCode code, fmt::string_view format, fmt::format_args args);
[[noreturn]] void throw_broken_invariant(const char* condition, const char* file, int line);

template <typename... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<const Args&...> format, const Args&... args) {
  throw_formatted(code, format, fmt::make_format_args(args...));
}

}  // namespace stretto

// For Stretto's own invariants, never for the user's input.
#define STRETTO_CHECK(condition) \
  ((condition) ? void() : ::stretto::throw_broken_invariant(#condition, __FILE_NAME__, __LINE__))
