// Runs a routine beside the interpreter, on random operands in random layouts.
#pragma once

#include <random>
#include <string>

#include "ir/graph.h"

namespace stretto::cpu {

enum class Fill : uint8_t {
  kOrdinary,   // between -1 and 1, or small integers
  kAnyBits,    // NaNs and subnormals among them
  kFewValues,  // with both zeros, both infinities and both NaNs
  kClustered,  // a few outliers, and the rest alike but for their low bits
  kAscending,  // from 0
  kAlmostAscending,
  kNearOne,
  kRareSpecials,  // ordinary, with now and then one of the few values
  kDominant,      // square matrices with a large positive diagonal, of which a few are spoilt
};

class Trial {
 public:
  explicit Trial(uint64_t seed) : engine_(seed) {}

  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(engine_() % (high - low + 1)); }
  template <typename T>
  T among(std::initializer_list<T> values) {
    return values.begin()[engine_() % values.size()];
  }
  Dims permutation(int64_t count);
  Literal operand(const Shape& shape, Fill fill);

  // `text` is HLO whose last instruction reads the parameters. Tries each instruction set, with a random number of
  // threads. Returns what went wrong, or nothing.
  std::string check(const std::string& text, Fill fill) { return check(text, fill, fill); }
  std::string check(const std::string& text, Fill fill, Fill later_operands);

 private:
  Dims strides_for(const Dims& dims, int layout, bool may_broadcast);

  std::mt19937_64 engine_;
};

}  // namespace stretto::cpu
