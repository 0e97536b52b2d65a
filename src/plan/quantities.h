// Numbers with units, as people type them. A bad one throws INVALID_ARGUMENT, and `what` says where it was.
#pragma once

#include <cstdint>
#include <string_view>

namespace stretto::plan {

double parse_seconds(std::string_view text, std::string_view what);
int64_t parse_bytes(std::string_view text, std::string_view what);
int64_t parse_count(std::string_view text, std::string_view what);
// In bytes a second. A bare number is gigabytes, and 2x is twice `present`.
double parse_rate(std::string_view text, double present, std::string_view what);

}  // namespace stretto::plan
