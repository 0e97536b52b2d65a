#pragma once

#include "base/integers.h"

namespace stretto {

// Random numbers for searches: the same in every process, whatever its standard library.
class RandomStream {
 public:
  // From 0 up to but not including 1.
  double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  int below(size_t limit) { return static_cast<int>(fraction() * static_cast<double>(limit)); }
  // From 1 to about `limit`, with each order of magnitude as likely as any other.
  int distance(size_t limit) { return 1 + below(std::max<size_t>(limit >> below(64 - __builtin_clzll(limit | 1)), 2)); }

 private:
  uint64_t next() { return hash_combine(hash_combine(++count_, 0x5eed), 0); }

  uint64_t count_ = 0;
};

}  // namespace stretto
