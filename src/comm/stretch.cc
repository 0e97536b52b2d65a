#include "comm/stretch.h"

#include "base/error.h"
#include "base/integers.h"

namespace stretto::comm {
namespace {

// Each takes about a kilobyte of bookkeeping.
constexpr int64_t kMostStretches = 1 << 18;
constexpr int64_t kWidestElement = 16;

// `quota` gives the most bytes of the next stretch, from the number so far and their bytes.
template <typename Quota>
std::vector<Stretch> cut(const Stretch& whole, const Quota& quota) {
  std::vector<Stretch> stretches;
  int64_t room = 0;
  int64_t done = 0;
  for (Portion rest : whole) {
    while (rest.elements() > 0) {
      if (room < rest.width) {
        room = std::max<int64_t>(quota(std::ssize(stretches), done), rest.width);
        stretches.emplace_back();
      }
      Portion& taken = stretches.back().emplace_back(rest);
      taken.end = rest.begin += std::min(rest.elements(), room / rest.width);
      room -= taken.bytes();
      done += taken.bytes();
    }
  }
  return stretches;
}

}  // namespace

void check_message_count(int64_t bytes, int64_t count, std::string_view flag) {
  if (count <= kMostStretches) return;
  fail(ErrorCode::kInvalidArgument, "--{} would cut {} bytes into {} messages; raise it to make at most {}", flag,
       bytes, count, kMostStretches);
}

int64_t bytes_of(const Stretch& stretch) {
  int64_t bytes = 0;
  for (const Portion& portion : stretch) bytes += portion.bytes();
  return bytes;
}

int64_t nearest_count(int64_t whole, int64_t part) {
  return std::max<int64_t>(whole / part + (whole % part > (part - 1) / 2 ? 1 : 0), 1);
}

std::vector<Stretch> cut_at(const Stretch& whole, int64_t most_bytes, std::string_view flag) {
  check_message_count(bytes_of(whole), bytes_of(whole) / most_bytes, flag);
  return cut(whole, [&](int64_t, int64_t) { return most_bytes; });
}

std::vector<Stretch> cut_evenly(const Stretch& whole, int64_t count) {
  const int64_t bytes = bytes_of(whole);
  return cut(whole, [&](int64_t made, int64_t done) { return ceil_div(bytes - done, count - made); });
}

std::vector<Stretch> cut_within(const Stretch& whole, int64_t most_bytes, std::string_view flag) {
  const int64_t bytes = bytes_of(whole);
  const int64_t count = (bytes - 1) / most_bytes + 1;
  // The slack makes up for what each stretch can lose to a whole element.
  return cut_at(whole, std::min(most_bytes, ceil_div(bytes, std::max<int64_t>(count, 1)) + kWidestElement), flag);
}

std::vector<Stretch> cut_near(const Stretch& whole, int64_t target_bytes, std::string_view flag) {
  const int64_t count = nearest_count(bytes_of(whole), target_bytes);
  check_message_count(bytes_of(whole), count, flag);
  return cut_evenly(whole, count);
}

}  // namespace stretto::comm
