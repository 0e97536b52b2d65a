// Small operations on ASCII text.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stretto {

// One more part than there are separators.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator);
std::string_view trim(std::string_view text);
std::string to_upper(std::string_view text);
std::string_view without_byte_order_mark(std::string_view text);

// How many characters must be inserted, removed or replaced.
size_t edit_distance(std::string_view from, std::string_view to);
// The candidate at the least such distance from `word`; empty if there are none.
std::string_view nearest_word(std::string_view word, std::span<const std::string_view> candidates);

// For people: "1.25 ms", "3.5 GiB".
std::string duration_text(double seconds);
std::string bytes_text(double bytes);

}  // namespace stretto
