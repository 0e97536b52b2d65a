// Seeded choices. The standard distributions are avoided, as they differ between libraries.
#pragma once

#include <initializer_list>

#include "base/integers.h"

namespace stretto::random {

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  // SplitMix64.
  uint64_t bits() {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
  }

  // Both ends are included. An empty range gives `low`.
  int64_t between(int64_t low, int64_t high) {
    return high <= low ? low : low + static_cast<int64_t>(bits() % static_cast<uint64_t>(high - low + 1));
  }
  int64_t below(int64_t count) { return between(0, count - 1); }
  double uniform(double low, double high) { return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53; }
  bool percent(int chance) { return below(100) < chance; }

  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }
  template <typename T>
  T one_of(const std::vector<T>& choices) {
    return choices[below(std::ssize(choices))];
  }

  // A row of a table, in proportion to its `weight`.
  template <typename Table>
  const auto& weighted(const Table& rows) {
    int64_t total = 0;
    for (const auto& row : rows) total += row.weight;
    int64_t left = below(total);
    return *std::find_if(std::begin(rows), std::end(rows), [&](const auto& row) { return (left -= row.weight) < 0; });
  }

  Dims shuffled(Dims values) {
    for (int64_t i = std::ssize(values); i > 1; --i) std::swap(values[i - 1], values[below(i)]);
    return values;
  }
  // `count` different numbers below `limit`, ascending.
  Dims subset(int64_t limit, int64_t count) {
    Dims chosen = shuffled(count_to(limit));
    chosen.resize(std::min(count, limit));
    std::sort(chosen.begin(), chosen.end());
    return chosen;
  }
  // Not empty, unless `limit` is 0.
  Dims subset(int64_t limit) { return subset(limit, percent(50) ? 1 : between(1, limit)); }

  int64_t divisor_of(int64_t value) {
    Dims divisors = {1};
    for (int64_t divisor = 2; divisor <= std::min<int64_t>(value, 1024); ++divisor) {
      if (value % divisor == 0) divisors.push_back(divisor);
    }
    return one_of(divisors);
  }

 private:
  uint64_t state_;
};

}  // namespace stretto::random
