// Several arrays taken as one run of bytes, and the ways to cut that into messages.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace stretto::comm {

// Elements of the array numbered `item`.
struct Portion {
  int item = 0;
  int64_t begin = 0, end = 0;
  int width = 1;

  int64_t elements() const { return end - begin; }
  int64_t bytes() const { return elements() * width; }
};

using Stretch = std::vector<Portion>;

int64_t bytes_of(const Stretch& stretch);

// Throws INVALID_ARGUMENT, naming the flag, if it makes far too many.
void check_message_count(int64_t bytes, int64_t count, std::string_view flag);

// None of the cuts gives an empty stretch or splits an element.

// All but the last are as full as `most_bytes` allows.
std::vector<Stretch> cut_at(const Stretch& whole, int64_t most_bytes, std::string_view flag);
// At most `count`, of about one size.
std::vector<Stretch> cut_evenly(const Stretch& whole, int64_t count);
// As few as `most_bytes` allows, of about one size.
std::vector<Stretch> cut_within(const Stretch& whole, int64_t most_bytes, std::string_view flag);
// Of about one size, which is as near to `target_bytes` as it can be.
std::vector<Stretch> cut_near(const Stretch& whole, int64_t target_bytes, std::string_view flag);

// The whole number of times, at least once, that `part` best goes into `whole`.
int64_t nearest_count(int64_t whole, int64_t part);

}  // namespace stretto::comm
