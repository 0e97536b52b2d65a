// Warnings for the user, on standard error.
#pragma once

#include <fmt/core.h>

namespace stretto {

void write_warning(fmt::string_view format, fmt::format_args args);

// One line, which a process prints once however often it is given.
template <typename... Args>
void warn(fmt::format_string<const Args&...> format, const Args&... args) {
  write_warning(format, fmt::make_format_args(args...));
}

}  // namespace stretto
