#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace stretto {

// All of `text` as `std::from_chars` reads it, or nothing if anything is left over or the number is out of range.
// An integer may be given a base.
template <typename T, typename... Base>
std::optional<T> parse_number(std::string_view text, Base... base) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace stretto
