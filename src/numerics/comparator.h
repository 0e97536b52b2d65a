// Recognises the comparators that order by keys, so that a sort need not call them.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace stretto {

// Any element-wise function of one side's elements.
struct KeyExpression {
  const Instruction* value = nullptr;  // in the comparator, of the left side's parameters
  bool descending = false;
  bool total_order = false;
};

// If the comparator is key(left) < key(right) or the reverse, with ties going to further keys: those keys in turn.
std::optional<std::vector<KeyExpression>> key_expressions(const Computation& comparator);

// An operand, in an order that can be read off its bits.
struct SortKey {
  enum class Order : uint8_t {
    kTotal,      // of integers, or the total order of floats
    kCanonical,  // JAX's: the zeros are equal, and so are the NaNs, which follow infinity
    kPartial,    // IEEE's: the same where there is no NaN, and no order at all where there is
  };
  int operand = 0;
  Order order = Order::kTotal;
  bool descending = false;
  bool operator==(const SortKey&) const = default;
};

// Only floats that are laid out as IEEE's have an order other than the total one.
std::optional<SortKey> as_sort_key(const KeyExpression& key);
std::optional<std::vector<SortKey>> sort_keys(const Computation& comparator);

}  // namespace stretto
